"""GLADE+ and GLADE 2.4, whose text has no header."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.readers.files import open_binary
from sirenppl.readers.tables import Chunk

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
    "B": ("bmag",),
    "K": ("kmag",),
    "W1": ("w1mag",),
    "B_J": ("bjmag",),
}
_FROM_A_DISTANCE, _SPECTROSCOPIC = 2, 3
_ERRORS_OF_VERSION_2 = 1.5e-4, 1.5e-2


def native_chunks(path: Path, extra: Collection[str]) -> Iterator[Chunk] | None:
    """With the `extra` columns too. None if the file is not GLADE's own text."""
    with open_binary(path) as file:
        line = file.readline(2000).rstrip(b"\r\n")
    fields = line.split()
    names = _LAYOUTS.get(len(fields))
    if names is None or fields[names.index("type")] not in (b"G", b"Q", b"C"):
        return None
    if unknown := [name for name in extra if name not in names]:
        raise ValueError(f"GLADE has no columns {unknown}. Present: {list(names)}.")
    wanted = [name for name in names if name in (*_USED, *_KEPT, *extra)]
    return _stream(
        path, [*names, *[""] * line.endswith(b" ")], wanted, "\t" if b"\t" in line else " "
    )


def _stream(path: Path, names: list[str], wanted: list[str], separator: str) -> Iterator[Chunk]:
    from pyarrow import csv  # Slow to import.

    types = {name: "string" if name in _TEXT else "float64" for name in wanted}
    convert = csv.ConvertOptions(column_types=types, include_columns=wanted, null_values=["null"])
    read = csv.ReadOptions(column_names=names, block_size=2**24)
    with open_binary(path) as file:
        for batch in csv.open_csv(
            file, read, csv.ParseOptions(delimiter=separator, quote_char=False), convert
        ):
            yield {name: batch[name].to_numpy(zero_copy_only=False) for name in wanted}


def glade_labels(present: Collection[str]) -> dict[str, str]:
    """The label of each of GLADE's columns, or nothing if these are not GLADE's."""
    labels = {label.lower(): label for label in present}
    found = {
        name: labels[matches[0]]
        for name in (*_USED, *_KEPT)
        if (matches := [k for k in (name.lower(), *_OTHER_NAMES.get(name, ())) if k in labels])
    }
    is_plus = {"type", "ra", "dec", "z_cmb", "v_err", "z_err"} <= found.keys()
    is_version_2 = {"type", "ra", "dec", "z_helio", "dist_flag", "pgc"} <= found.keys()
    return found if is_plus or is_version_2 else {}


def standard_glade(columns: dict[str, Any]) -> tuple[dict[str, Array], dict[str, Array]]:
    """The columns for `Galaxies`, and the rows that must be left out, by reason."""
    flag = columns.get("dist_flag", np.zeros(len(columns["ra"])))
    if "z_cmb" in columns:
        z = columns["z_cmb"]
        sigma = np.hypot(*(np.nan_to_num(columns[name]) for name in ("v_err", "z_err")))
    else:
        z, sigma = columns["z_helio"], np.where(flag == _SPECTROSCOPIC, *_ERRORS_OF_VERSION_2)
    unusable = {
        "that are no galaxies": columns["type"] != "G",
        "whose redshift comes from a distance": flag == _FROM_A_DISTANCE,
        "with a redshift of 0 or less": z <= 0,
    }
    table = {"ra": columns["ra"], "dec": columns["dec"], "z": z, "sigma_z": sigma}
    # Single precision holds a magnitude, and a number below 16 million.
    return table | {
        name: columns[name].astype(float if name == "glade" else np.float32)
        for name in _KEPT
        if name in columns
    }, unusable
