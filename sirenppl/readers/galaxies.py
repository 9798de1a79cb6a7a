"""Galaxy catalogues, from GLADE's releases or any table."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import MAX_ROWS, Array, Columns, number
from sirenppl.data.galaxies import Galaxies
from sirenppl.readers import glade, plain
from sirenppl.readers.files import PathLike, blamed_on
from sirenppl.readers.galaxy_columns import USUAL_NAMES, Column, frame_of, identify, split_label
from sirenppl.readers.table_columns import NAMES
from sirenppl.readers.tables import Chunk, table_chunks

_NO_VALUE = ("", "null", "nan", "na", "n/a", "none", "--")
_STANDARD = ("ra", "dec", "z", "sigma_z")


@checked_call
def read_galaxies(
    path: PathLike,
    columns: Mapping[str, str] | None = None,
    *,
    frame: str | None = None,
    sigma_z: float | None = None,
    angle_unit: str | None = None,
    peculiar_velocity: float = 0.0,
    quiet: bool = False,
) -> Galaxies:
    """Read GLADE+, GLADE 2.4, or a table in text, ECSV, FITS, HDF5 or Parquet.

    Rows that cannot be used are left out. It prints how many and why, which `left_out` keeps.

    Parameters
    ----------
    columns
        The file's name for any of `ra`, `dec`, `z` and `sigma_z` that is unusual, or for a column
        to rename. With GLADE, it asks for more columns, as in `{"mass": "stellar_mass"}`.
    frame
        "cmb" or "heliocentric". By default, what the column's name says; a bare `z` is "cmb".
    sigma_z
        The absolute error of redshifts that have none.
    angle_unit
        "deg" or "rad", where the file does not say and its values could be either.
    peculiar_velocity
        An rms velocity in km/s to add to the errors. GLADE+'s already include one at z < 0.05.
    """
    source, given = Path(path).expanduser(), dict(columns or {})
    sigma_z = None if sigma_z is None else number(sigma_z, "sigma_z", None, 0, 5)
    with blamed_on(path):
        if h5py.is_hdf5(source) and (stored := plain.stored_galaxies(source)):
            if given or frame or angle_unit or peculiar_velocity or sigma_z is not None:
                raise ValueError("it is a prepared catalogue, so the options cannot apply again.")
            return stored
        known = [*USUAL_NAMES, *(split_label(label)[0] for label in given.values())]
        chunks = glade.native_chunks(source, given.values()) or table_chunks(source, known)
        if (first := next(chunks, None)) is None:
            raise ValueError("the table has no rows.")
        reader = _Reader(first, given, sigma_z)
        console = Console(stderr=True, quiet=quiet)
        table = reader.read(
            track(itertools.chain([first], chunks), source.name, console=console, transient=True)
        )
        if not (frame := frame or reader.frame):
            raise ValueError(
                "its velocities' frame is not stated: give frame='cmb' or 'heliocentric'."
            )
        directions = reader.directions(table, angle_unit)
        for values in table.values():
            values.flags.writeable = False  # So that Galaxies need not copy them.
        table |= directions
        galaxies = Galaxies(table, frame=frame, peculiar_velocity=peculiar_velocity)
    galaxies.left_out = {reason: count for reason, count in reader.left_out.items() if count}
    if not quiet:
        notes = [f"left out {count:,} {reason}" for reason, count in galaxies.left_out.items()]
        notes += [f"{reader.without_errors:,} velocities have no error"] * bool(
            reader.without_errors
        )
        print("; ".join([f"{source.name}: {len(galaxies):,} galaxies", *notes]) + ".")
    return galaxies


class _Reader:
    """Turns chunks into the columns of `Galaxies`. The first chunk decides what is what."""

    def __init__(self, first: Chunk, given: Mapping[str, str], sigma_z: float | None) -> None:
        self._sigma_z, self.without_errors = sigma_z, 0
        self.left_out: Counter[str] = Counter()
        self._glade = {} if given.keys() & set(_STANDARD) else glade.glade_labels(first)
        if self._glade:
            self._roles = {key: Column(key, key, "deg") for key in ("ra", "dec")}
            self.frame: str | None = "cmb" if "z_cmb" in self._glade else "heliocentric"
            labels = {label.lower(): label for label in first}
            self._others = {
                name: labels.get(label.lower().replace(" ", "_"), label)
                for name, label in given.items()
            }
            if missing := [label for label in self._others.values() if label not in first]:
                raise ValueError(f"there are no columns {missing}. Present: {list(first)}.")
        else:
            found = identify(first, given)
            self._roles = {key: found[key] for key in _STANDARD if key in found}
            self.frame, used = frame_of(found["z"]), {column.label for column in found.values()}
            self._others = {
                key: column.label for key, column in found.items() if key not in _STANDARD
            }
            for label in first.keys() - used:
                self._others[f"{label}_in_file" if label.lower() in _STANDARD else label] = label
            self._others = dict(
                sorted(self._others.items(), key=lambda item: list(first).index(item[1]))
            )
        self._is_text = {
            label: bool(NAMES.fullmatch(label.lower())) or _is_text(first[label])
            for label in self._others.values()
        }

    def read(self, chunks: Iterator[Chunk] | Any) -> dict[str, Any]:
        parts: dict[str, list[Array]] = {}
        rows = 0
        for chunk in chunks:
            table, unusable = self._standard(chunk)
            if (rows := rows + len(table["z"])) > MAX_ROWS:
                raise ValueError(f"it has over {MAX_ROWS:,} rows, which is the limit.")
            unusable["without a direction"] = np.isnan(table["ra"] + table["dec"])
            unusable["without a redshift"] = np.isnan(table["z"])
            keep = np.ones(len(table["z"]), bool)
            for reason, is_unusable in unusable.items():
                self.left_out[reason] += int(np.sum(keep & is_unusable))
                keep &= ~is_unusable
            for name, label in self._others.items():
                table[name] = (
                    _text(chunk[label])
                    if self._is_text[label]
                    else _numbers(chunk[label], label, keep_type=True)
                )
            table = {name: values[keep] for name, values in table.items()}
            table["sigma_z"] = self._filled(table["sigma_z"])
            for name, values in table.items():
                parts.setdefault(name, []).append(values)
        if rows == self.left_out.total():
            raise ValueError(f"no row can be used: {dict(+self.left_out)}.")
        return {name: np.concatenate(parts.pop(name)) for name in list(parts)}

    def directions(self, table: Columns, angle_unit: str | None) -> dict[str, Any]:
        from astropy import units  # Slow to import.

        fits_radians = (
            np.abs(table["ra"]).max() <= math.tau + 1e-6
            and np.abs(table["dec"]).max() <= math.pi / 2 + 1e-6
        )
        # Reduced copies of GLADE+ are known by these columns, and are in radians.
        is_reduced = any(c.name == "sigmaz" for c in self._roles.values()) and any(
            k.startswith("m_") for k in table
        )
        default = angle_unit or ("deg" if not fits_radians else "rad" if is_reduced else "")
        if not default and not (self._roles["ra"].unit and self._roles["dec"].unit):
            raise ValueError("its directions could be in degrees or in radians: give angle_unit=.")
        for name in ("ra", "dec"):
            table[name] *= self._roles[name].factor("deg", default)
        return {name: table[name] << units.deg for name in ("ra", "dec")}

    def _standard(self, chunk: Chunk) -> tuple[Columns, Columns]:
        if self._glade:
            return glade.standard_glade(
                {
                    name: _text(chunk[label]) if name == "type" else _numbers(chunk[label], label)
                    for name, label in self._glade.items()
                }
            )
        table = {
            key: _numbers(chunk[column.label], column.label) for key, column in self._roles.items()
        }
        for key in self._roles.keys() & {"z", "sigma_z"}:
            table[key] = table[key] * self._roles[key].to_redshift(self._roles["z"])
        table.setdefault("sigma_z", np.full(len(table["z"]), np.nan))
        return table, {}

    def _filled(self, errors: Array) -> Array:
        if not (is_missing := np.isnan(errors)).any():
            return errors
        if self._sigma_z is None:
            # A velocity is spectroscopic, so its error is small beside a peculiar velocity.
            if not self._roles["z"].is_velocity:
                raise ValueError(
                    "some or all of its redshifts have no error. Name their column with "
                    "columns={'sigma_z': ...}, or give sigma_z=, which is 0 for exact ones."
                )
            self.without_errors += int(is_missing.sum())
        return np.where(is_missing, self._sigma_z or 0.0, errors)


def _text(values: Any) -> Array:
    values = np.asarray(values)
    return (
        np.char.decode(values)
        if values.dtype.kind == "S"
        else pd.Series(values).map(_decoded).to_numpy(object)
    )


def _decoded(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else "" if pd.isna(value) else str(value)


def _is_text(values: Any) -> bool:
    try:
        _numbers(values, "", keep_type=True)
    except ValueError:
        return True
    return False


def _numbers(values: Any, label: str, keep_type: bool = False) -> Array:
    """With NaN where a value is missing."""
    array = np.asarray(getattr(values, "value", values))
    if array.dtype.kind in "fiub":
        if np.ma.is_masked(values):
            return np.where(np.ma.getmaskarray(values), np.nan, array)
        return array.astype(array.dtype.newbyteorder("=") if keep_type else float)
    text = pd.Series(_text(array)).str.strip()
    numbers = pd.to_numeric(text, errors="coerce")
    if (is_wrong := numbers.isna() & ~text.str.lower().isin(_NO_VALUE)).any():
        row = is_wrong.idxmax()
        place = f"line {values.index[row]}: " if isinstance(values, pd.Series) else ""
        hint = " Use a decimal point and no thousands separator." if "," in text[row] else ""
        raise ValueError(f"{place}{label!r} is {text[row][:60]!r}, which is no number.{hint}")
    return numbers.to_numpy(float)
