"""Posterior samples of detected mergers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Columns, binary_columns, column_names, in_unit
from sirenppl.data.runs import run_name, run_of_event
from sirenppl.data.spins import MAX_SPIN, spin_columns, spin_limits
from sirenppl.data.statistics import STATISTICS, statistic_columns
from sirenppl.data.thresholds import Threshold, checked_threshold, merged_threshold

RECORDS = ("snr", "far", "run", "max_spin")
"""What `Events` keeps for each event, beside its samples and their source."""


class Source(NamedTuple):
    """Where an event's samples came from, the prior that was divided out, and why that one."""

    file: str
    label: str
    prior: str
    reason: str


type Choice = str | Iterable[str] | Callable[[Columns], Any]
type SpinLimit = float | tuple[float, float]


class Events(Mapping[str, Columns]):
    """Posterior samples by event name. Events may have different numbers of samples.

    Parameters
    ----------
    tables
        A table for each name, with the detector-frame `mass_1` and `mass_2` (solar masses),
        `luminosity_distance` (Mpc) and `prior`, the sampling prior's density in those three.
        Optional are `ra` and `dec` (radians), and the spins `a_1`, `a_2`, `cos_tilt_1` and
        `cos_tilt_2`, or `chi_eff`. Data in the primary mass alone omit `mass_2`, and `prior` is
        then a density in two. Another `Events` also passes on all that follows.
    sources
        Where each event's samples came from. The readers give this.
    snr, far, run
        Dicts by event name, of the search's signal-to-noise ratio, its false-alarm rate per year,
        and the observing run, such as "O3a". They may leave events out. A constant column of that
        name also serves, and a name such as GW190412 gives the run.
    threshold
        The `Threshold` by which the events were chosen, if it is known.
    max_spin
        `prior` is for isotropic spins that are uniform in magnitude up to this: a number, by
        default 0.99, or a pair for the two components, or a dict of those by event name.

    Attributes
    ----------
    snr, far, run, max_spin : dict
        By event name.
    left_out : dict
        The files that a reader passed over, and why.

    Examples
    --------
    >>> table = {"mass_1": [36.0], "luminosity_distance": [440.0], "prior": [1.0]}
    >>> events = Events({"GW150914": table}, snr={"GW150914": 24.4})
    >>> events, events.run
    (<Events: 1 events, 1 to 1 samples each, primary mass alone>, {'GW150914': 'O1'})
    """

    @checked_call
    def __init__(
        self,
        tables: Mapping[str, Any],
        sources: Mapping[str, Source] | None = None,
        *,
        snr: Mapping[str, float] | None = None,
        far: Mapping[str, float] | None = None,
        run: Mapping[str, str] | None = None,
        threshold: Threshold | None = None,
        max_spin: Any = None,
    ) -> None:
        if not isinstance(tables, Mapping):
            raise TypeError(
                f"Events takes a dict from event names to tables, got {type(tables).__name__}."
            )
        if not tables:
            raise ValueError("There are no events.")
        self._tables = {str(name): _samples(table, str(name)) for name, table in tables.items()}
        if len(self._tables) < len(tables):
            raise ValueError(f"Two events have the same name among {list(tables)}.")
        single = [name for name, table in self.items() if "mass_2" not in table]
        if 0 < len(single) < len(self):
            raise ValueError(f"Column 'mass_2' is missing from {single}, but other events have it.")
        self.has_secondary = not single
        known = getattr(tables, "sources", {}) if sources is None else sources
        self.sources = {name: known[name] for name in self if name in known}
        self.left_out: dict[str, str] = dict(getattr(tables, "left_out", {}))
        self.threshold = checked_threshold(threshold or getattr(tables, "threshold", None))
        self.snr: dict[str, float] = self._statistic("snr", snr, tables)
        self.far: dict[str, float] = self._statistic("far", far, tables)
        runs = {name: run_of_event(name) for name in self} | self._statistic("run", run, tables)
        self.run = {name: run_name(run) for name, run in runs.items() if run}
        self.max_spin = self._spin_limits(max_spin, getattr(tables, "max_spin", {}))

    def select(self, which: Choice) -> "Events":
        """The events with these names, or those for whose table a function is true."""
        return _with_records({name: self[name] for name in self._chosen(which)}, self)

    def drop(self, which: Choice) -> "Events":
        """The events that `select` would not take."""
        dropped = set(self._chosen(which))
        return self.select([name for name in self if name not in dropped])

    def merge(self, other: "Events") -> "Events":
        """Both sets of events, which must not share a name or differ in their thresholds."""
        if twice := [name for name in other if name in self]:
            raise ValueError(f"{twice} are in both sets of events: drop them from one.")
        other = other if isinstance(other, Events) else Events(other)
        return joined([self, other])

    def thin(self, samples: int, random_seed: int | None = None) -> "Events":
        """At most so many random samples of each event."""
        if samples < 1:
            raise ValueError(f"samples must be at least 1, got {samples}.")
        rng = np.random.default_rng(random_seed)
        tables = {}
        for name, table in self.items():
            rows = np.sort(rng.permutation(len(table["prior"]))[:samples])
            tables[name] = {column: values[rows] for column, values in table.items()}
        return _with_records(tables, self)

    def summary(self) -> pd.DataFrame:
        """A row for each event, then one for each file that a reader left out.

        The column `reason` says why an event has its prior, or why a file was left out.

        Examples
        --------
        >>> table = {"mass_1": [36.0], "luminosity_distance": [440.0], "prior": [1.0]}
        >>> Events({"GW150914": table}).summary()[["event", "taken", "samples", "run"]]
              event  taken  samples run
        0  GW150914   True        1  O1
        """
        rows = [
            {"event": name, "taken": True, "samples": len(table["prior"])}
            | (self.sources[name]._asdict() if name in self.sources else {})
            | {key: getattr(self, key).get(name) for key in RECORDS}
            for name, table in self.items()
        ]
        for file, reason in self.left_out.items():
            rows.append({"taken": False, "samples": 0, "file": file, "reason": reason})
        return pd.DataFrame(rows, columns=["event", "taken", "samples", *Source._fields, *RECORDS])

    def _by_event(self, option: str, values: Any) -> dict[str, Any]:
        if not hasattr(values, "items"):
            raise TypeError(f"Events: {option} must be a dict by event name, got {values!r}.")
        named = {str(name): value for name, value in values.items()}
        if unknown := [name for name in named if name not in self]:
            raise ValueError(f"{option}: no event is named {unknown}. Present: {list(self)}.")
        return named

    def _statistic(self, key: str, given: Any, tables: Mapping[Any, Any]) -> dict[str, float]:
        """By event, from the argument, from an earlier `Events`, or from a constant column."""
        values = getattr(tables, key, {}) | self._by_event(key, {} if given is None else given)
        found = {}
        for name, table in zip(self, tables.values(), strict=True):
            owner = f"Event {name!r}"
            if values.get(name) is not None:
                column = [in_unit(values[name], STATISTICS[key], f"{owner}: {key}")]
            else:
                labels = [k for k in column_names(table, owner) if str(k).strip().lower() == key]
                # One that varies is each sample's own, and not the search's.
                if not labels or len(set(np.asarray(table[labels[0]]).tolist())) > 1:
                    continue
                column = table[labels[0]][:1]
            for value in statistic_columns({key: column}, 1, owner).values():
                found[name] = float(value[0])
        return found

    def _spin_limits(self, given: Any, earlier: Mapping[str, Any]) -> dict[str, SpinLimit]:
        if given is not None and not hasattr(given, "items"):
            given = dict.fromkeys(self, given)
        stated = {**earlier, **self._by_event("max_spin", {} if given is None else given)}
        limits: dict[str, SpinLimit] = {}
        for name, table in self.items():
            pair = spin_limits(stated.get(name, MAX_SPIN), table, f"Event {name!r}")
            first, second = (float(limit[0]) for limit in pair)
            limits[name] = first if first == second else (first, second)
        return limits

    def _chosen(self, which: Choice) -> list[str]:
        if callable(which):
            return [name for name, table in self.items() if which(table)]
        names = [which] if isinstance(which, str) else list(which)
        if unknown := [name for name in names if name not in self]:
            raise ValueError(f"No event is named {unknown}. Present: {list(self)}.")
        return names

    def __getitem__(self, name: str) -> Columns:
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        counts = [len(table["prior"]) for table in self.values()]
        masses = "both masses" if self.has_secondary else "primary mass alone"
        sizes = f"{min(counts):,} to {max(counts):,} samples each"
        threshold = f", {self.threshold}" if self.threshold else ""
        lines = [f"<Events: {len(self)} events, {sizes}, {masses}{threshold}>"]
        for name, (file, label, prior, reason) in self.sources.items():
            origin = Path(file).name + (f" [{label}]" if label else "")
            why = f" ({reason})" if reason else ""
            count = len(self[name]["prior"])
            lines.append(f"{name}: {count:,} samples from {origin}; prior {prior}{why}")
        lines += [f"Left out {Path(file).name}: {why}" for file, why in self.left_out.items()]
        return "\n".join(lines)


def joined(parts: Sequence[Events]) -> Events:
    """Sets of events with different names, as one."""
    if not parts:
        raise ValueError("There are no events.")
    return _with_records({name: part[name] for part in parts for name in part}, *parts)


def _samples(table: Any, name: str) -> Columns:
    columns = binary_columns(table, f"Event {name!r}")
    return columns | spin_columns(table, columns, f"Event {name!r}")


def _with_records(tables: Mapping[str, Columns], *origins: Events) -> Events:
    """These tables, with all else that their `origins` know of the same events."""
    records: dict[str, Any] = {
        key: {k: v for origin in origins for k, v in getattr(origin, key).items() if k in tables}
        for key in ("sources", *RECORDS)
    }
    threshold = reduce(merged_threshold, [origin.threshold for origin in origins])
    events = Events(tables, threshold=threshold, **records)
    events.left_out = {file: why for origin in origins for file, why in origin.left_out.items()}
    return events
