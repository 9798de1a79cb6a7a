"""Posterior samples of detected mergers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Columns, binary_columns


class Source(NamedTuple):
    """Where an event's samples came from, the prior that was divided out, and why that one."""

    file: str
    label: str
    prior: str
    reason: str


type Choice = str | Iterable[str] | Callable[[Columns], Any]


class Events(Mapping[str, Columns]):
    """Posterior samples by event name. Events may have different numbers of samples.

    Parameters
    ----------
    tables
        A table for each name, with the detector-frame `mass_1` and `mass_2` (solar masses),
        `luminosity_distance` (Mpc) and `prior`, the sampling prior's density in those three.
        `ra` and `dec` (radians) are optional. Data in the primary mass alone omit `mass_2`,
        and `prior` is then a density in two.

    Examples
    --------
    >>> Events({"GW1": {"mass_1": [36.0], "luminosity_distance": [440.0], "prior": [1.0]}})
    <Events: 1 events, 1 to 1 samples each, primary mass alone>
    """

    @checked_call
    def __init__(
        self, tables: Mapping[str, Any], sources: Mapping[str, Source] | None = None
    ) -> None:
        if not isinstance(tables, Mapping):
            raise TypeError(
                f"Events takes a dict from event names to tables, got {type(tables).__name__}."
            )
        if not tables:
            raise ValueError("There are no events.")
        self._tables = {
            str(name): binary_columns(table, f"Event {str(name)!r}")
            for name, table in tables.items()
        }
        if len(self._tables) < len(tables):
            raise ValueError(f"Two events have the same name among {list(tables)}.")
        single = [name for name, table in self.items() if "mass_2" not in table]
        if 0 < len(single) < len(self):
            raise ValueError(f"Column 'mass_2' is missing from {single}, but other events have it.")
        self.has_secondary = not single
        known = getattr(tables, "sources", {}) if sources is None else sources
        self.sources = {name: known[name] for name in self if name in known}

    def select(self, which: Choice) -> "Events":
        """The events with these names, or those for whose table a function is true."""
        return Events({name: self[name] for name in self._chosen(which)}, self.sources)

    def drop(self, which: Choice) -> "Events":
        """The events that `select` would not take."""
        dropped = set(self._chosen(which))
        return self.select([name for name in self if name not in dropped])

    def merge(self, other: "Events") -> "Events":
        if twice := [name for name in other if name in self]:
            raise ValueError(f"{twice} are in both sets of events: drop them from one.")
        return Events({**self, **other}, self.sources | getattr(other, "sources", {}))

    def thin(self, samples: int, random_seed: int | None = None) -> "Events":
        """At most so many random samples of each event."""
        if samples < 1:
            raise ValueError(f"samples must be at least 1, got {samples}.")
        rng, tables = np.random.default_rng(random_seed), {}
        for name, table in self.items():
            rows = np.sort(rng.permutation(len(table["prior"]))[:samples])
            tables[name] = {column: values[rows] for column, values in table.items()}
        return Events(tables, self.sources)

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
        lines = [f"<Events: {len(self)} events, {sizes}, {masses}>"]
        for name, (file, label, prior, reason) in self.sources.items():
            origin = Path(file).name + (f" [{label}]" if label else "")
            why = f" ({reason})" if reason else ""
            count = len(self[name]["prior"])
            lines.append(f"{name}: {count:,} samples from {origin}; prior {prior}{why}")
        return "\n".join(lines)
