"""The project's own files of events, injections and galaxies, described in docs/data.md."""

import json
from collections.abc import Iterator
from pathlib import Path

import h5py

from sirenppl.data.calls import require_type
from sirenppl.data.events import Events, Source
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.injections import Injections
from sirenppl.readers.files import PathLike, replacing

FORMAT_VERSION = 1
_VERSION_KEY = "sirenppl_format"
YEAR_S = 31_557_600


def write_events(events: Events, path: PathLike) -> None:
    """Write an HDF5 file that `read_events` reads back unchanged."""
    require_type("events", events, Events)
    if unfit := [name for name in events if "/" in name or name in ("", ".")]:
        raise ValueError(f"The event names {unfit} cannot be HDF5 group names; rename them.")
    with replacing(path) as scratch, h5py.File(scratch, "w", track_order=True) as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        for name, table in events.items():
            file.create_group(name).update(table)
            if name in events.sources:
                file[name].attrs["source"] = list(events.sources[name])


def write_injections(injections: Injections, path: PathLike) -> None:
    """Write an HDF5 file that `read_injections` reads back unchanged."""
    require_type("injections", injections, Injections)
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        file.attrs["total_generated"] = injections.total
        if injections.years is not None:
            file.attrs["analysis_time_s"] = injections.years * YEAR_S
        file.update(injections.table)


def write_galaxies(galaxies: Galaxies, path: PathLike) -> None:
    """Write an HDF5 file that `read_galaxies` reads back unchanged, and far sooner than text."""
    require_type("galaxies", galaxies, Galaxies)
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs[_VERSION_KEY], file.attrs["left_out"] = (
            FORMAT_VERSION,
            json.dumps(galaxies.left_out),
        )
        group = file.create_group("galaxies", track_order=True)
        # A column's name need not be fit for a dataset.
        group.attrs["names"] = list(galaxies.table)
        for index, values in enumerate(galaxies.table.values()):
            is_text = values.dtype.kind in "OUST"
            group[str(index)] = (
                values.astype(str).astype(h5py.string_dtype()) if is_text else values
            )
        if galaxies.densities is not None:
            file["density_z"], file["densities"] = galaxies.densities


def open_hdf5(path: Path) -> h5py.File:
    if path.is_file() and not h5py.is_hdf5(path):
        raise ValueError("this is not an HDF5 file.")
    file = h5py.File(path)
    if (version := file.attrs.get(_VERSION_KEY, FORMAT_VERSION)) > FORMAT_VERSION:
        file.close()
        raise ValueError(f"its format version, {version}, needs a newer sirenppl.")
    return file


def is_ours(file: h5py.File) -> bool:
    return _VERSION_KEY in file.attrs


def stored_events(file: h5py.File) -> Iterator[tuple[str, h5py.Group, Source]]:
    others = [name for name, item in file.items() if not isinstance(item, h5py.Group)]
    if others or not len(file):
        raise ValueError(
            f"expected one group per event, or a release's layout, but the root holds {others}."
        )
    for name, group in file.items():
        unknown = Source(file.filename, "", "its own column", "")
        stored = [str(text) for text in group.attrs.get("source", unknown)]
        yield name, group, Source(*stored)


def stored_galaxies(path: Path) -> Galaxies | None:
    """None if the file is not one that `write_galaxies` wrote."""
    from astropy import units  # Slow to import.

    with open_hdf5(path) as file:
        if not is_ours(file) or "galaxies" not in file:
            return None
        columns = {}
        for name, column in zip(
            file["galaxies"].attrs["names"], file["galaxies"].values(), strict=True
        ):
            is_text = h5py.check_string_dtype(column.dtype)
            columns[name] = column.asstr()[()] if is_text else column[()]
        galaxies = Galaxies(columns | {name: columns[name] << units.deg for name in ("ra", "dec")})
        galaxies.left_out = json.loads(file.attrs["left_out"])
        if "densities" in file:
            galaxies.densities = file["density_z"][()], file["densities"][()]
        return galaxies
