"""Detector noise curves."""

import re
from pathlib import Path

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.readers.files import PathLike, blamed_on
from sirenppl.readers.roles import find_columns
from sirenppl.readers.table_columns import Table, place
from sirenppl.readers.tables import read_table, table_format
from sirenppl.readers.text import read_numbers

MAX_FREQUENCIES = 3000
"""A longer curve is averaged down to at most this many."""
# No interferometer's amplitude is below this, and no power spectral density is above it.
_SMALLEST_AMPLITUDE = 1e-30
_ROLES = {"frequency": ("f", "freq", "frequencies"), "asd": ("amplitude", "strain")}


def read_noise_curve(path: PathLike) -> tuple[Array, Array]:
    """Rising frequencies in Hz, and the amplitude spectral density in strain per root Hz.

    Text has those two columns, under any titles. In other formats they are `frequency` and `asd`.
    The row at 0 Hz is dropped, as are zeros and infinities at either end, which mark the band.
    """
    with blamed_on(path):
        table = _load(Path(path).expanduser())
        frequencies, amplitudes = table.values()
        _require(table, (frequencies >= 0) & (frequencies < np.inf), "the frequency")
        order = np.argsort(frequencies, kind="stable")
        is_in_band = ((frequencies > 0) & (amplitudes != 0) & (amplitudes != np.inf))[order]
        if len(inside := np.flatnonzero(is_in_band)) < 2:
            raise ValueError("a noise curve needs at least two rows of positive numbers.")
        rows = order[inside[0] : inside[-1] + 1]
        _require(table, (amplitudes > 0) | ~np.isin(np.arange(len(order)), rows), "the amplitude")
        if not _SMALLEST_AMPLITUDE < (least := amplitudes[rows].min()) < 1e-15:
            raise ValueError(
                f"the smallest value is {least:.3g}. The columns must be Hz, then "
                "strain per root Hz: take the square root of a power spectral density."
            )
        return _averaged(frequencies[rows], amplitudes[rows])


def _load(path: Path) -> Table:
    if table_format(path) != "text":
        table = read_table(path, [name for k, names in _ROLES.items() for name in (k, *names)])
        if len(found := find_columns(table, _ROLES)) < 2:
            raise ValueError(f"expected the columns {list(_ROLES)}. Present: {list(table)}.")
        frequencies = found["frequency"].numbers(table, "Hz")
        return Table({"frequency": frequencies, "asd": found["asd"].numbers(table)})
    table = read_numbers(path, allow_missing=False)
    if not table:
        raise ValueError("it has no rows of numbers.")
    if len(table) != 2:
        raise ValueError(
            f"expected two columns, a frequency and an amplitude with decimal points, but there "
            f"are {len(table)}."
        )
    if unit := re.search(r"[(\[_/] ?([km]Hz)", table.meta["titles"], re.IGNORECASE):
        raise ValueError(f"its header gives the frequencies in {unit[1]}. Convert them to Hz.")
    # Strains are tiny, so the order of the two columns is never in doubt.
    is_swapped = np.median(table["column 1"]) < 1e-10 < np.median(table["column 2"])
    return Table(dict(reversed(table.items())), table.lines) if is_swapped else table


def _require(table: Table, holds: Array, what: str) -> None:
    if not holds.all():
        raise ValueError(f"{place(table, int(holds.argmin()))}: {what} is not a positive number.")


def _averaged(frequencies: Array, amplitudes: Array) -> tuple[Array, Array]:
    """Fewer points, which give the same trapezoid integral of a smooth signal over the noise.

    Each row's inverse power is shared between the two nearest points, so narrow lines still count.
    """
    if len(frequencies) <= MAX_FREQUENCIES:
        return frequencies, amplitudes
    even = np.geomspace(frequencies[0], frequencies[-1], MAX_FREQUENCIES)
    nodes = np.unique(frequencies[np.searchsorted(frequencies, even)])
    position = np.interp(frequencies, nodes, np.arange(len(nodes)))
    below = np.minimum(position.astype(int), len(nodes) - 2)
    weights = _trapezoid_weights(frequencies) / amplitudes**2
    shared = np.bincount(below, weights * (below + 1 - position), len(nodes))
    shared += np.bincount(below + 1, weights * (position - below), len(nodes))
    with np.errstate(divide="ignore"):
        return nodes, np.sqrt(_trapezoid_weights(nodes) / shared)


def _trapezoid_weights(points: Array) -> Array:
    return np.convolve(np.diff(points), [0.5, 0.5])
