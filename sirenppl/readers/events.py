"""Posterior samples, in any layout that is known by its content."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import BINARY_UNITS, Columns, binary_columns, require
from sirenppl.data.events import RECORDS, Events, Source
from sirenppl.data.priors import DistancePrior, PriorChoice, prior_density
from sirenppl.data.thresholds import merged_threshold
from sirenppl.readers import plain
from sirenppl.readers.aliases import SAMPLE_NAMES, standard_columns
from sirenppl.readers.analyses import Analysis, find_analysis
from sirenppl.readers.declared import MassPrior
from sirenppl.readers.files import PathLike, blamed_on, event_name, find_files, open_text
from sirenppl.readers.sampling_priors import sampling_prior
from sirenppl.readers.text import read_text_table

MAX_TEXT_CHARACTERS = 1_000_000_000
# No merger has been nearer than 40 Mpc, and distances in Gpc are mostly below this.
_NEAREST_MPC = 12.0
_LOOKS_LIKE_AN_EVENT = re.compile(r"(GW|S)\d{6}", re.IGNORECASE)

type Label = str | Sequence[str] | None
type Found = tuple[str, Columns, Source]


@checked_call
def read_events(
    paths: PathLike | Iterable[PathLike],
    label: Label | Mapping[str, Label] = None,
    prior: PriorChoice | Mapping[str, PriorChoice] | None = None,
) -> Events:
    """Read posterior samples from a file, a folder, a glob or a list of those.

    The files are PESummary's, GWTC-1's, bilby's or LALInference's, text tables, or in the plain
    layout. Print the result to see what was read, and with which prior.

    Parameters
    ----------
    label
        The analysis to take from files that hold several, or a list in order of preference, or a
        dict of those by event name. By default, the mixed or overall one.
    prior
        The distance prior of files that leave it in doubt: "euclidean", "uniform", "log_uniform",
        "comoving_volume", "source_frame" or a function of distance. The last two names are in
        Planck15_LAL, or as in "source_frame:Planck15". A dict by event name also overrules files.
    """
    tables: dict[str, Columns] = {}
    sources: dict[str, Source] = {}
    stored: list[Events] = []
    for path in find_files(paths):
        with blamed_on(path):
            for name, table, source in _read_file(path, label, prior, stored):
                if name in tables:
                    raise ValueError(
                        f"the event {name!r} was already read from {sources[name].file}."
                    )
                tables[name], sources[name] = table, source
    for option in (label, prior):
        if isinstance(option, Mapping) and (unknown := [k for k in option if k not in tables]):
            raise ValueError(f"No event is named {unknown}. Present: {list(tables)}.")
    records: dict[str, Any] = {
        key: {name: value for part in stored for name, value in getattr(part, key).items()}
        for key in RECORDS
    }
    is_all_stored = sum(map(len, stored)) == len(tables)
    threshold = reduce(merged_threshold, [p.threshold for p in stored]) if is_all_stored else None
    return Events(tables, sources, threshold=threshold, **records)


def _read_file(path: Path, label: Any, prior: Any, stored: list[Events]) -> Iterator[Found]:
    name = event_name(path)
    label = label.get(name) if isinstance(label, Mapping) else label
    labels = [label] if isinstance(label, str) else list(label or ())
    if h5py.is_hdf5(path):
        with plain.open_hdf5(path) as file:
            analysis = None if plain.is_ours(file) else find_analysis(file, labels)
            if analysis is None:
                stored.append(events := plain.stored_events(file))
                for name, table in events.items():
                    _checked(table, name, trust=plain.is_ours(file))
                    yield name, table, events.sources[name]
                return
    elif (content := _json(path)) is not None:
        if (analysis := find_analysis(content, labels)) is None:
            raise ValueError(
                f"this JSON holds no posterior samples. Present: {list(content)[:30]}."
            )
    else:
        yield from _text_events(path, prior)
        return
    yield _with_prior(name, analysis, path, prior)


def _json(path: Path) -> Any:
    with open_text(path) as file:
        if not (start := file.read(100)).lstrip().startswith("{"):
            return None
        text = start + file.read(MAX_TEXT_CHARACTERS)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"JSON is limited to {MAX_TEXT_CHARACTERS:,} characters: save it as HDF5.")
    try:
        return json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"this JSON is cut short or damaged: {error}") from error


def _text_events(path: Path, prior: Any) -> Iterator[Found]:
    table = read_text_table(path, [*BINARY_UNITS, *sorted(SAMPLE_NAMES - BINARY_UNITS.keys())])
    for name, rows in _by_event(table, event_name(path)):
        if "prior" in rows:
            yield name, _checked(rows, name), Source(str(path), "", "its own column", "")
        else:
            yield _with_prior(name, Analysis("table", "", dict(rows), list(rows)), path, prior)


def _by_event(table: Any, default_name: str) -> list[tuple[str, Any]]:
    if "event" not in table:
        for label, column in table.items():
            looks_like_names = "event" in str(label) or _LOOKS_LIKE_AN_EVENT.match(
                str(column.iloc[0])
            )
            if looks_like_names and column.nunique() > 1:
                raise ValueError(f"rename the column {label!r} to 'event' if it names events.")
        return [(default_name, table)]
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


def _with_prior(name: str, analysis: Analysis, path: Path, prior: Any) -> Found:
    table = standard_columns(analysis.columns, analysis.present)
    insists = isinstance(prior, Mapping)
    distance, masses, reason = sampling_prior(
        analysis, path.name, prior.get(name) if insists else prior, insists
    )
    # Some runs do not order the masses. The priors here are the same with the two swapped.
    table["mass_2"], table["mass_1"] = np.sort([table["mass_1"], table["mass_2"]], axis=0)
    table["prior"] = prior_density(distance, table["luminosity_distance"]) * masses(
        table["mass_1"], table["mass_2"]
    )
    if (weights := table.pop("weight", None)) is not None:
        require(weights >= 0, weights, "A sample's weight is negative")
        table, weights = {k: v[weights > 0] for k, v in table.items()}, weights[weights > 0]
        table["prior"] *= weights.sum() / max(len(weights), 1) / weights
        reason += "; over the samples' weights"
    described = str(distance) if isinstance(distance, DistancePrior) else "a function"
    described += "" if masses == MassPrior() else ", and uniform in chirp mass or mass ratio"
    return name, _checked(table, name), Source(str(path), analysis.label, described, reason)


def _checked(table: Any, name: str, trust: bool = False) -> Columns:
    columns = binary_columns(table, f"Event {name!r}")
    if not trust and (median := np.median(columns["luminosity_distance"])) < _NEAREST_MPC:
        raise ValueError(
            f"the distances of {name!r} are about {median:.3g}, which looks like Gpc. Convert them "
            "to Mpc; or if they are in Mpc, give the samples to sp.Events."
        )
    return columns
