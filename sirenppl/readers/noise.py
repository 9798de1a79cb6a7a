"""Detector noise curves."""

import re
from pathlib import Path

import numpy as np

from sirenppl.data.columns import Array, require
from sirenppl.readers.files import PathLike, blamed_on

# No interferometer's amplitude is below this, and no power spectral density is above it.
_SMALLEST_AMPLITUDE = 1e-30
_LOOKS_LIKE_DATA = re.compile(r"""^[\s"]*[-+]?\.?\d|\d[eE]-\d+[\s",;]*$""")


def read_noise_curve(path: PathLike) -> tuple[Array, Array]:
    """Frequencies in Hz and the amplitude spectral density, from two columns of text.

    Titles and headers above the numbers, empty rows and `#` comments are skipped.
    """
    with blamed_on(path):
        rows: list[tuple[float, float]] = []
        for number, line in enumerate(
            Path(path).expanduser().read_text("utf-8-sig").split("\n"), 1
        ):
            fields = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
            if not fields or not (rows or _LOOKS_LIKE_DATA.search(line)):
                continue
            try:
                frequency, amplitude = map(float, fields)
            except ValueError as error:
                raise ValueError(
                    f"line {number} should hold a frequency and an amplitude, with decimal points: "
                    f"{line[:100]!r}."
                ) from error
            rows.append((frequency, amplitude))
        if len(rows) < 2:
            raise ValueError("a noise curve needs at least two rows of numbers.")
        frequencies, amplitudes = np.array(sorted(rows)).T
        for name, values in (("frequency", frequencies), ("amplitude", amplitudes)):
            require(
                (values > 0) & (values < np.inf), values, f"the {name} is not a positive number"
            )
        if not _SMALLEST_AMPLITUDE < amplitudes.min() < 1e-15:
            raise ValueError(
                f"the smallest value is {amplitudes.min():.3g}. The columns must be Hz, then "
                "strain per root Hz: take the square root of a power spectral density."
            )
        return frequencies, amplitudes
