"""The plain layout of events and injections, described in docs/data.md."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenppl.data.columns import BINARY_UNITS, Columns, binary_columns
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.readers.files import PathLike, blamed_on, find_files, replacing
from sirenppl.readers.text import read_text_table

FORMAT_VERSION = 1
_VERSION_KEY = "sirenppl_format"
_EVENT_NAME = re.compile(r"(GW|S)\d{6}", re.IGNORECASE)
_YEAR_S = 31_557_600


def read_events(paths: PathLike | Iterable[PathLike]) -> Events:
    """Read posterior samples from a file, a folder, a glob or a list of those.

    A file is HDF5 with one group per event, a text table named after its event, or a text table
    with an `event` column.
    """
    tables: dict[str, Columns] = {}
    sources: dict[str, Path] = {}
    for path in find_files(paths):
        with blamed_on(path):
            for name, table in _hdf5_events(path) if h5py.is_hdf5(path) else _text_events(path):
                if name in tables:
                    raise ValueError(f"the event {name!r} was already read from {sources[name]}.")
                tables[name], sources[name] = binary_columns(table, f"Event {name!r}"), path
    return Events(tables)


def read_injections(path: PathLike) -> Injections:
    """Read found injections from an HDF5 file with the columns at its root.

    The attribute `total_generated` is required; `analysis_time_s` gives the observing time.
    """
    with blamed_on(path), _open(Path(path).expanduser()) as file:
        if "total_generated" not in file.attrs:
            raise ValueError(
                f"the attribute 'total_generated' is missing. Present: {list(file.attrs)}."
            )
        seconds = file.attrs.get("analysis_time_s")
        years = None if seconds is None else np.asarray(seconds, float).item() / _YEAR_S
        return Injections(file, np.asarray(file.attrs["total_generated"], float).item(), years)


def write_events(events: Events, path: PathLike) -> None:
    """Write an HDF5 file that `read_events` reads back unchanged."""
    if unfit := [name for name in events if "/" in name or name in ("", ".")]:
        raise ValueError(f"The event names {unfit} cannot be HDF5 group names; rename them.")
    with replacing(path) as scratch, h5py.File(scratch, "w", track_order=True) as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        for name, table in events.items():
            file.create_group(name).update(table)


def write_injections(injections: Injections, path: PathLike) -> None:
    """Write an HDF5 file that `read_injections` reads back unchanged."""
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs[_VERSION_KEY] = FORMAT_VERSION
        file.attrs["total_generated"] = injections.total
        if injections.years is not None:
            file.attrs["analysis_time_s"] = injections.years * _YEAR_S
        file.update(injections.table)


def _open(path: Path) -> h5py.File:
    if path.is_file() and not h5py.is_hdf5(path):
        raise ValueError("this is not an HDF5 file.")
    file = h5py.File(path)
    if (version := file.attrs.get(_VERSION_KEY, FORMAT_VERSION)) > FORMAT_VERSION:
        file.close()
        raise ValueError(f"its format version, {version}, needs a newer sirenppl.")
    return file


def _hdf5_events(path: Path) -> Iterable[tuple[str, Any]]:
    with _open(path) as file:
        others = [name for name, item in file.items() if not isinstance(item, h5py.Group)]
        if others or not len(file):
            raise ValueError(f"expected one group per event, but the root holds {others}.")
        yield from file.items()


def _text_events(path: Path) -> Iterable[tuple[str, Any]]:
    table = read_text_table(path, BINARY_UNITS)
    if "event" not in table:
        for label, column in table.items():
            looks_like_names = "event" in str(label) or _EVENT_NAME.match(str(column.iloc[0]))
            if looks_like_names and column.nunique() > 1:
                raise ValueError(f"rename the column {label!r} to 'event' if it names events.")
        return [(path.stem, table)]
    names = table["event"].fillna("").str.strip()
    if (names == "").any():
        raise ValueError(f"line {(names == '').idxmax()} has no event name.")
    alone = ~names.duplicated(keep=False)
    if alone.any() and not alone.all():
        raise ValueError(
            f"line {alone.idxmax()} is the only sample of an event {names[alone.idxmax()]!r}. "
            "Correct the name, or remove the line if it is a total."
        )
    return list(table.groupby(names, sort=False))
