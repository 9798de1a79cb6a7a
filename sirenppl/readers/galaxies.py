"""Galaxy catalogues, from GLADE's releases or any table."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from rich.console import Console
from rich.progress import track

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import WEIGHTS, Array, Columns, number
from sirenppl.data.galaxies import HIGHEST_USUAL_REDSHIFT, Galaxies
from sirenppl.readers import glade, plain
from sirenppl.readers.files import PathLike, blamed_on
from sirenppl.readers.galaxy_directions import (
    DIRECTION_NAMES,
    Directions,
    direction_column,
    with_joined_parts,
)
from sirenppl.readers.galaxy_redshifts import REDSHIFT_NAMES, Redshifts, is_velocity
from sirenppl.readers.roles import Column, find_columns, named_columns, unused_labels
from sirenppl.readers.table_columns import (
    NAMES,
    Table,
    as_numbers,
    as_text,
    require_rows,
    split_label,
)
from sirenppl.readers.tables import table_chunks

_STANDARD = ("ra", "dec", "z", "sigma_z")
_OUTLIER_NAMES = {
    "outlier_fraction": ("outlier_frac", "f_outlier", "f_out", "p_outlier", "outlier_rate"),
    "outlier_sigma": ("sigma_outlier", "sigma_out"),
}
_USUAL_NAMES = (*DIRECTION_NAMES["ra"], *DIRECTION_NAMES["dec"], *REDSHIFT_NAMES)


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
    """Read GLADE+, GLADE 2.4, or a table in text, FITS, VOTable, HDF5, Parquet and other formats.

    Rows that cannot be used are left out. It prints how many and why, which `left_out` keeps.
    An option that the file contradicts, or gives no use for, is an error.

    Parameters
    ----------
    path
        The file, whose format is known by its content.
    columns
        The file's label for any of `ra`, `dec`, `z` and `sigma_z` that is unusual or in doubt, with
        its unit if the file has none, as in `{"z": "RV (km/s)"}`. Any other key renames a column.
        With GLADE, it asks for more columns, as in `{"mass": "stellar_mass"}`.
    frame
        "cmb" or "heliocentric". By default, what the column's name says; a bare `z` is "cmb".
    sigma_z
        The absolute error of redshifts that have none.
    angle_unit
        "deg", "rad", or "hours" for right ascensions in hours with declinations in degrees. It is
        needed where the file does not say and its values could be in more than one.
    peculiar_velocity
        An rms velocity in km/s to add to the errors. GLADE+'s already include one at z < 0.05.
    quiet
        Whether to print nothing.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "hosts.csv")
    ...     _ = path.write_text("RA,Dec,RV\\n13:09:47.7,-23:23:02,2998\\n")
    ...     galaxies = read_galaxies(path, {"z": "RV (km/s)"}, frame="cmb", sigma_z=1e-4)
    hosts.csv: 1 galaxies.
    >>> galaxies["ra"].round(2), galaxies["z"].round(4)
    (array([197.45]), array([0.01]))
    """
    from astropy import units  # Slow to import.

    source = Path(path).expanduser()
    given = _checked_roles(columns or {})
    sigma_z = None if sigma_z is None else number(sigma_z, "sigma_z", None, 0, 5)
    if frame not in (None, "cmb", "heliocentric"):
        raise ValueError(f"frame must be 'cmb' or 'heliocentric', got {frame!r}.")
    with blamed_on(path):
        if h5py.is_hdf5(source) and (prepared := _prepared(source)):
            if given or frame or angle_unit or peculiar_velocity or sigma_z is not None:
                raise ValueError("it is a prepared catalogue, so the options cannot apply again.")
            return prepared
        known = [*_USUAL_NAMES, *(split_label(label)[0] for label in given.values())]
        chunks = glade.native_chunks(source, given.values()) or table_chunks(source, known)
        chunks = map(with_joined_parts, chunks)
        reader = _Reader(first := next(chunks), given, frame, angle_unit)
        console = Console(stderr=True, quiet=quiet)
        table: dict[str, Any] = reader.read(
            track(itertools.chain([first], chunks), source.name, console=console, transient=True)
        )
        notes = reader.fill_errors(table["sigma_z"], sigma_z)
        for values in table.values():
            values.flags.writeable = False  # So that Galaxies need not copy them.
        table |= {name: table[name] << units.deg for name in DIRECTION_NAMES}
        galaxies = Galaxies(
            table, frame=reader.redshifts.frame, peculiar_velocity=peculiar_velocity
        )
    galaxies.left_out = dict(+reader.left_out)
    if not quiet:
        notes[:0] = [f"left out {count:,} {why}" for why, count in galaxies.left_out.items()]
        for name in unused_labels(table, (), WEIGHTS):
            notes.append(f"to weight them by {name!r}, give Hosts weight={name!r}")
        print("; ".join([f"{source.name}: {len(galaxies):,} galaxies", *notes]) + ".")
    return galaxies


class _Reader:
    """Turns chunks into the columns of `Galaxies`. The first chunk decides what is what."""

    def __init__(
        self, first: Table, given: Mapping[str, str], frame: str | None, angle_unit: str | None
    ) -> None:
        self.left_out: Counter[str] = Counter()
        found = find_columns(first, _OUTLIER_NAMES, given)
        self.redshifts: Redshifts | glade.Glade
        if not found.keys() & set(_STANDARD) and (catalogue := glade.recognise(first, frame)):
            self.redshifts = catalogue
            found |= catalogue.directions
            others = unused_labels(first, found.values(), WEIGHTS)
        else:
            for role in DIRECTION_NAMES:
                found[role] = found.get(role) or _required_direction(first, role)
            self.redshifts = Redshifts(first, found, frame)
            found |= self.redshifts.columns
            used = {column.label for column in found.values()}
            others = [label for label in first if label not in used]
        roles = [found[role].label for role in _STANDARD if role in found]
        if twice := [label for label in roles if roles.count(label) > 1]:
            raise ValueError(f"columns= gives {twice[0]!r} two roles.")
        directions = {role: found[role] for role in DIRECTION_NAMES}
        self._directions = Directions(directions, angle_unit, _customary_angle_unit(first))
        labels = {name: column.label for name, column in found.items() if name not in _STANDARD}
        self._outliers = {role: found[role] for role in _OUTLIER_NAMES if role in found}
        reserved = {*_STANDARD, *labels}
        labels |= {f"{k}_in_file" if {k, k.lower()} & reserved else k: k for k in others}
        self._others = dict(sorted(labels.items(), key=lambda item: list(first).index(item[1])))

    def read(self, chunks: Iterable[Table]) -> Columns:
        parts: dict[str, list[Array]] = {}
        for chunk in chunks:
            redshifts, unusable = self.redshifts.read(chunk)
            table = self._directions.read(chunk) | redshifts
            unusable["without a direction"] = np.isnan(table["ra"] + table["dec"])
            unusable["without a redshift"] = np.isnan(table["z"])
            keep = np.ones(len(table["z"]), bool)
            for reason, is_unusable in unusable.items():
                self.left_out[reason] += int(np.sum(keep & is_unusable))
                keep &= ~is_unusable
            table |= {name: _as_kept(chunk, label) for name, label in self._others.items()}
            table |= {role: column.numbers(chunk, "") for role, column in self._outliers.items()}
            for name, values in table.items():
                parts.setdefault(name, []).append(values[keep])
        table = {name: _joined(parts.pop(name)) for name in list(parts)}
        if not len(table["z"]):
            raise ValueError(f"no row can be used: {dict(+self.left_out)}.")
        self._directions.to_degrees(table)
        return table

    def fill_errors(self, errors: Array, sigma_z: float | None) -> list[str]:
        """Fill in the missing errors, in place. It returns any note for the user."""
        count = (is_missing := np.isnan(errors)).sum()
        if sigma_z is not None and not count:
            raise ValueError("every redshift has an error of its own, so sigma_z= has no use.")
        errors[is_missing] = sigma_z or 0.0
        if sigma_z is not None or not count:
            return []
        if isinstance(self.redshifts, glade.Glade):
            return [f"{count:,} redshifts have no error"]
        # A velocity is spectroscopic, so its error is small beside a peculiar velocity.
        if is_velocity(self.redshifts.columns["z"]):
            return [f"{count:,} velocities have no error"]
        raise ValueError(
            f"{count:,} of its {len(errors):,} redshifts have no error. Name their column with "
            "columns={'sigma_z': ...}, or give sigma_z=, which is 0 for exact ones."
        )


def _checked_roles(columns: Mapping[str, str]) -> dict[str, str]:
    given = {k.lower() if k.lower() in _STANDARD else k: label for k, label in columns.items()}
    for key in given.keys() - _STANDARD:
        # Renaming a column so would look like giving it a role.
        if len(key) > 1 and key.lower() in _USUAL_NAMES and key != given[key]:
            raise ValueError(f"columns= has the key {key!r}, but the roles are {list(_STANDARD)}.")
    return given


def _required_direction(first: Table, role: str) -> Column:
    if (column := direction_column(first, role)) is None:
        raise ValueError(
            f"there is no column {role!r}. Present: {list(first)}. Name yours with "
            f"columns={{{role!r}: ...}}. Directions must be equatorial."
        )
    return column


def _customary_angle_unit(first: Table) -> str | None:
    # Reduced copies of GLADE+ are known by these columns, and are in radians.
    if named_columns(first, ["sigmaz"]) and any(label.startswith("m_") for label in first):
        return "rad"
    # The Virtual Observatory's protocols give directions in decimal degrees.
    return "deg" if first.format == "VOTable" else None


def _as_kept(chunk: Table, label: str) -> Array:
    """A column without a role: as numbers if it holds them and is no name, or else as text."""
    values = np.asarray(chunk[label])
    is_name = NAMES.fullmatch(label)
    if values.ndim > 1 or (values.dtype.kind in "fiub" and not is_name):
        return values
    try:
        as_numbers({label: values[:100]}, label)  # Text fails here, far sooner.
        return as_text(values) if is_name else as_numbers(chunk, label)
    except ValueError:
        return as_text(values)


def _joined(parts: list[Array]) -> Array:
    """A column is text throughout if it is so in any chunk."""
    if len({part.dtype.kind in "OU" for part in parts}) > 1:
        parts = [as_text(part) for part in parts]
    return np.concatenate(parts)


def _prepared(path: Path) -> Galaxies | None:
    """None if the file is not one that `write_galaxies` wrote."""
    from astropy import units  # Slow to import.

    with plain.open_hdf5(path) as file:
        if not plain.is_ours(file) or "galaxies" not in file:
            return None
        group = file["galaxies"]
        datasets = dict(zip(group.attrs["names"], group.values(), strict=True))
        densities = [file[name] for name in ("density_z", "densities") if name in file]
        require_rows(max(map(len, [*datasets.values(), *densities])))
        table = {
            name: column.asstr()[()] if h5py.check_string_dtype(column.dtype) else column[()]
            for name, column in datasets.items()
        }
        # What was stored comes back as it was, even a redshift that looks like a flag.
        checked = {"z": table["z"].clip(max=HIGHEST_USUAL_REDSHIFT)}
        checked |= {name: table[name] << units.deg for name in DIRECTION_NAMES}
        galaxies = Galaxies(table | checked)
        galaxies.table["z"] = table["z"]
        galaxies.table["z"].flags.writeable = False
        galaxies.left_out = json.loads(file.attrs["left_out"])
        if densities:
            galaxies.densities = densities[0][()], densities[1][()]
        return galaxies
