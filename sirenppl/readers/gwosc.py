"""The event table of the Gravitational Wave Open Science Center, in CSV or JSON."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sirenppl.data.calls import list_names, warn
from sirenppl.data.designations import designation
from sirenppl.data.events import Events
from sirenppl.data.runs import run_name, runs_at
from sirenppl.readers import roles
from sirenppl.readers.analyses import read_json
from sirenppl.readers.files import blamed_on
from sirenppl.readers.table_columns import Table, as_text
from sirenppl.readers.tables import table_chunks

# The names of both versions of GWOSC's interface.
_NAMES = {
    "name": ("commonname", "event"),
    "catalog": ("catalog.shortname",),
    "version": (),
    "gps": (),
    "snr": ("network_matched_filter_snr",),
    "far": (),
}
_UNITS = {"version": "", "gps": "s", "snr": "", "far": "1/yr"}


def with_catalogue(events: Events, path: Path) -> Events:
    """The events, with the SNR, false-alarm rate and run that the table gives them."""
    with blamed_on(path):
        rows = [row for table in _tables(path) for row in _rows(table)]
        listed = {name: _rows_of(name, rows) for name in events}
        if not any(listed.values()):
            raise ValueError(f"it lists none of the events {list_names(list(events))}.")
        values = {key: _latest(listed, key) for key in ("snr", "far", "gps")}
        numbers = runs_at(np.array(list(values["gps"].values())))
        runs = {k: run_name(n) for k, n in zip(values["gps"], numbers, strict=True) if n > 0}
        events = Events(events, snr=values["snr"], far=values["far"], run=runs)
    if absent := [name for name in listed if not listed[name]]:
        warn(f"{path} does not list {list_names(absent)}, so it gives them no SNR or FAR.")
    return events


def _tables(path: Path) -> Iterable[Table]:
    if (content := read_json(path)) is None:
        return table_chunks(path, [name for role in _NAMES for name in (role, *_NAMES[role])])
    listed = content.get("events", content.get("results"))
    records = list(listed.values()) if isinstance(listed, dict) else listed
    if not records or not all(isinstance(record, dict) for record in records):
        raise ValueError(
            f"this JSON lists no 'events' or 'results'. Present: {list(content)[:30]}."
        )
    records = [
        record | {entry["name"]: entry["best"] for entry in record.get("default_parameters") or ()}
        for record in records
    ]
    labels = {label for record in records for label in record}
    columns = {k: np.fromiter((record.get(k) for record in records), object) for k in labels}
    return [Table(columns)]


def _rows(table: Table) -> Iterator[dict[str, Any]]:
    found = roles.find_columns(table, _NAMES)
    if "name" not in found or not {"snr", "far"} & found.keys():
        raise ValueError(
            "a table of events needs 'name' or 'commonName', and 'far' or "
            f"'network_matched_filter_snr'. Present: {list(table)}."
        )
    columns = {
        role: column.numbers(table, _UNITS[role])
        if role in _UNITS
        else as_text(table[column.label])
        for role, column in found.items()
    }
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        yield row | {"designation": designation(row["name"])}


def _rows_of(name: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An event's rows, by rising version. Other groups' catalogues count only for their own."""
    own = designation(name)
    found = []
    for row in rows:
        its = row["designation"]
        if row["name"].strip() == name or (
            own and its and own.day == its.day and own.is_same_event(its)
        ):
            found.append(row)
    official = [row for row in found if row.get("catalog", "").startswith("GWTC")]
    if len(found) > 1 and "version" not in found[0]:
        raise ValueError(f"it lists {name} {len(found)} times, with no 'version' to choose by.")
    return sorted(official or found, key=lambda row: row.get("version", 0))


def _latest(listed: dict[str, list[dict[str, Any]]], key: str) -> dict[str, float]:
    return {
        name: row[key]
        for name, rows in listed.items()
        for row in rows
        if not np.isnan(row.get(key, np.nan))
    }
