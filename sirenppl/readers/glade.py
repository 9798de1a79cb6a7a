"""GLADE+ and GLADE 2.4, whose text has no header."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from sirenppl.data.columns import Columns
from sirenppl.readers.files import is_gzipped
from sirenppl.readers.roles import Column
from sirenppl.readers.table_columns import Table, as_numbers, as_text, parse_unit, require_rows
from sirenppl.readers.tables import table_format
from sirenppl.readers.text import numbered_lines

# fmt: off
_PLUS = (
    "glade", "pgc", "gwgc", "hyperleda", "2mass", "wisexscos", "sdss", "type", "ra", "dec",
    "B", "B_err", "B_flag", "B_abs", "J", "J_err", "H", "H_err", "K", "K_err",
    "W1", "W1_err", "W2", "W2_err", "W1_flag", "B_J", "B_J_err", "z_helio", "z_cmb", "z_flag",
    "v_err", "z_err", "d_L", "d_L_err", "dist_flag", "stellar_mass", "stellar_mass_err",
    "mass_flag", "merger_rate", "merger_rate_err",
)
_VERSION_2 = (
    "pgc", "gwgc", "hyperleda", "2mass", "sdss", "type", "ra", "dec", "d_L", "d_L_err", "z_helio",
    "B", "B_err", "B_abs", "J", "J_err", "H", "H_err", "K", "K_err", "dist_flag", "z_flag",
)
# fmt: on
_LAYOUTS = {40: _PLUS, 39: _PLUS[:37] + _PLUS[38:], 22: _VERSION_2}
_TEXT = ("gwgc", "hyperleda", "2mass", "wisexscos", "sdss", "type")
_USED = ("type", "ra", "dec", "z_helio", "z_cmb", "v_err", "z_err", "dist_flag")
_KEPT = ("glade", "pgc", "B", "K", "W1", "B_J")
# As they are called in copies that have a header.
_OTHER_NAMES = {
    "type": ("object_type_flag",),
    "ra": ("raj2000",),
    "dec": ("dej2000",),
    "z_cmb": ("zcmb",),
    "v_err": ("e_z",),
    "z_err": ("e_zhelio",),
    "dist_flag": ("f_dl",),
    "glade": ("glade_no", "glade+"),
    "pgc": ("pgc_no",),
    "B": ("Bmag",),
    "K": ("Kmag",),
    "W1": ("W1mag",),
    "B_J": ("Bjmag",),
}
_FROM_A_DISTANCE = 2
_SPECTROSCOPIC = 3
_ERRORS_OF_VERSION_2 = 1.5e-4, 1.5e-2
_TITLE_LINES = 100


def native_chunks(path: Path, extra: Collection[str]) -> Iterator[Table] | None:
    """With the `extra` columns too. None if the file is not GLADE's own text."""
    if table_format(path) != "text":
        return None
    for number, line in islice(numbered_lines(path), _TITLE_LINES):
        separator = next((mark for mark in "\t;," if mark in line), " ")
        fields = line.rstrip(" ").split(separator)
        if {"ra", "raj2000"} & set(re.findall(r"\w+", line.lower())):
            return None  # A header, which the usual loader reads.
        names = _LAYOUTS.get(len(fields))
        if names and fields[names.index("type")].strip('"') in ("G", "Q", "C"):
            if unknown := [name for name in extra if name not in names]:
                raise ValueError(f"GLADE has no columns {unknown}. Present: {list(names)}.")
            wanted = [name for name in names if name in (*_USED, *_KEPT, *extra)]
            return _stream(path, [*names, *[""] * line.endswith(" ")], wanted, separator, number)
        if sum(bool(re.match(r"-?\d|null", field)) for field in fields) > 10:
            return None  # A row of data is never skipped as a title.
    return None


def _stream(
    path: Path, names: list[str], wanted: list[str], separator: str, first_line: int
) -> Iterator[Table]:
    """pyarrow converts only the wanted columns, which matters for 6 GB."""
    from pyarrow import csv, input_stream  # Slow to import.

    types = {name: "string" if name in _TEXT else "float64" for name in wanted}
    convert = csv.ConvertOptions(
        column_types=types, include_columns=wanted, null_values=["null", "", "NULL", "NA"]
    )
    read = csv.ReadOptions(column_names=names, block_size=2**24, skip_rows=first_line - 1)
    parse = csv.ParseOptions(delimiter=separator, quote_char=separator != " " and '"')
    rows = 0
    # pyarrow reads ahead in threads. With a Python file, they can hang the exit after an error.
    with input_stream(path, compression="gzip" if is_gzipped(path) else None) as file:
        for batch in csv.open_csv(file, read, parse, convert):
            require_rows(rows := rows + len(batch))
            yield Table({name: batch[name].to_numpy(zero_copy_only=False) for name in wanted})


class Glade:
    """Reads the redshifts, their errors and the usual other columns from each chunk of GLADE."""

    def __init__(self, first: Table, labels: dict[str, str], frame: str | None) -> None:
        self.frame = "cmb" if "z_cmb" in labels else "heliocentric"
        if frame not in (None, self.frame):
            raise ValueError(f"frame is {frame!r}, but this GLADE's frame is {self.frame!r}.")
        self._labels = dict(labels)
        self.directions = {}
        for role in ("ra", "dec"):
            column = Column.of(first, self._labels.pop(role))
            self.directions[role] = column._replace(unit=column.unit or parse_unit("deg"))

    def read(self, chunk: Table) -> tuple[Columns, Columns]:
        """The columns, with NaN for a missing error, and the rows to leave out by reason."""
        columns = {k: as_numbers(chunk, label) for k, label in self._labels.items() if k != "type"}
        z = columns["z_cmb" if self.frame == "cmb" else "z_helio"]
        flag = columns.get("dist_flag", np.zeros(len(z)))
        if self.frame == "cmb":
            errors = np.array([columns["v_err"], columns["z_err"]])
            sigma = np.where(np.isnan(errors).all(axis=0), np.nan, np.hypot(*np.nan_to_num(errors)))
        else:
            sigma = np.where(flag == _SPECTROSCOPIC, *_ERRORS_OF_VERSION_2)
        unusable = {
            "that are no galaxies": as_text(chunk[self._labels["type"]]) != "G",
            "whose redshift comes from a distance": flag == _FROM_A_DISTANCE,
            "with a redshift of 0 or less": z <= 0,
        }
        # Single precision holds a magnitude, and a number below 16 million.
        kept = {
            name: columns[name].astype(float if name == "glade" else np.float32)
            for name in _KEPT
            if name in columns
        }
        return {"z": z, "sigma_z": sigma} | kept, unusable


def recognise(first: Table, frame: str | None) -> Glade | None:
    """None if these are not GLADE's columns."""
    labels = {name: label for name in (*_USED, *_KEPT) if (label := _label(first, name))}
    plus = {"type", "ra", "dec", "z_cmb", "v_err", "z_err"}
    version_2 = {"type", "ra", "dec", "z_helio", "dist_flag", "pgc"}
    if plus <= labels.keys() or ("z_cmb" not in labels and version_2 <= labels.keys()):
        return Glade(first, labels, frame)
    if "GLADE+" in first:
        raise ValueError(
            f"this part of GLADE+ lacks {sorted(plus - labels.keys())}. Export Type, RAJ2000, "
            "DEJ2000, zcmb, e_z, e_zhelio and f_dL, or name its redshift with columns={'z': ...}."
        )
    return None


def _label(first: Table, name: str) -> str | None:
    names = (name, *_OTHER_NAMES.get(name, ()))
    lower = [name.lower() for name in names]
    found = [label for label in first if label.lower().replace(" ", "_") in lower]
    if name in ("B", "K", "W1", "B_J"):
        # At VizieR, Bmag is apparent and BMAG is absolute. A small b is also the Galactic latitude.
        found = [k for k in found if k in names or not (as_numbers(first, k) < 0).any()]
    return min(found, key=lambda label: label not in names, default=None)
