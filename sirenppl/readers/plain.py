"""The project's own files of events, injections and galaxies, described in docs/data.md."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py

from sirenppl.data.calls import require_type
from sirenppl.data.columns import MAX_ROWS
from sirenppl.data.events import RECORDS, Events, Source
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.injections import Injections
from sirenppl.data.sky_values import SkyValues
from sirenppl.data.thresholds import Threshold
from sirenppl.readers.analyses import require_samples
from sirenppl.readers.files import PathLike, writing_hdf5

# Format 2 adds spins, thresholds and footprints to events and injections. Galaxies are unchanged.
FORMAT_VERSION = 2
_GALAXIES_VERSION = 1
_VERSION_KEY = "sirenppl_format"
YEAR_S = 31_557_600


def write_events(events: Events, path: PathLike) -> None:
    """Write an HDF5 file that `read_events` reads back unchanged."""
    require_type("events", events, Events)
    if unfit := [name for name in events if "/" in name or name in ("", ".")]:
        raise ValueError(f"The event names {unfit} cannot be HDF5 group names; rename them.")
    with writing_hdf5(path) as file:
        _write_header(file, events.threshold)
        file.attrs["left_out"] = json.dumps(events.left_out)
        for name, table in events.items():
            file.create_group(name).update(table)
            if name in events.sources:
                file[name].attrs["source"] = list(events.sources[name])
            for key in RECORDS:
                if name in getattr(events, key):
                    file[name].attrs[key] = getattr(events, key)[name]


def write_injections(injections: Injections, path: PathLike) -> None:
    """Write an HDF5 file that `read_injections` reads back unchanged."""
    require_type("injections", injections, Injections)
    with writing_hdf5(path) as file:
        _write_header(file, injections.threshold)
        file.attrs["max_spin"] = injections.max_spin
        file.attrs["total_generated"] = injections.total
        if injections.years is not None:
            file.attrs["analysis_time_s"] = injections.years * YEAR_S
        file.update(injections.table)
        if injections.footprint is not None:
            file.create_group("footprint").update(injections.footprint._asdict())


def _write_header(file: h5py.File, threshold: Threshold | None) -> None:
    file.attrs[_VERSION_KEY] = FORMAT_VERSION
    for name, value in (threshold or Threshold())._asdict().items():
        if value is not None:
            file.attrs[f"{name}_threshold"] = value


def write_galaxies(galaxies: Galaxies, path: PathLike) -> None:
    """Write an HDF5 file that `read_galaxies` reads back unchanged, and far sooner than text."""
    require_type("galaxies", galaxies, Galaxies)
    with writing_hdf5(path) as file:
        file.attrs[_VERSION_KEY] = _GALAXIES_VERSION
        file.attrs["left_out"] = json.dumps(galaxies.left_out)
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


def stored_threshold(file: h5py.File) -> Threshold | None:
    threshold = Threshold(*(file.attrs.get(f"{name}_threshold") for name in Threshold._fields))
    return threshold if any(threshold) else None


def stored_selection(file: h5py.File) -> dict[str, Any]:
    """The `threshold` and `footprint` of injections."""
    options: dict[str, Any] = {"threshold": stored_threshold(file)}
    if "footprint" in file:
        require_samples(file["footprint"], MAX_ROWS)
        options["footprint"] = SkyValues(*(file["footprint"][k][()] for k in SkyValues._fields))
    return options


def stored_events(file: h5py.File) -> Events:
    """From a file that `write_events` wrote."""
    others = [name for name, item in file.items() if not isinstance(item, h5py.Group)]
    if others or not len(file):
        raise ValueError(f"expected one group per event, but the root holds {others}.")
    for group in file.values():
        require_samples(group)
    unknown = Source(file.filename, "", "its own column", "")
    sources = {
        k: Source(*map(str, group.attrs.get("source", unknown))) for k, group in file.items()
    }
    events = Events(dict(file), sources, threshold=stored_threshold(file), **records(file, file))
    events.left_out = json.loads(file.attrs.get("left_out", "{}"))
    return events


def records(file: h5py.File, names: Iterable[str]) -> dict[str, Any]:
    """The SNR, FAR, run and spin limit in the attributes of the events' groups."""
    found: dict[str, Any] = {key: {} for key in RECORDS}
    for name in names:
        own = file[name].attrs if name in file else {}
        attributes = {"max_spin": file.attrs.get("max_spin"), **own}
        for key in RECORDS:
            if attributes.get(key) is not None:
                found[key][name] = attributes[key]
    return found
