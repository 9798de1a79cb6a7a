"""Posterior samples of detected mergers."""

from collections.abc import Iterator, Mapping
from typing import Any

from sirenppl.data.columns import Columns, binary_columns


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

    def __init__(self, tables: Mapping[str, Any]) -> None:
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

    def __getitem__(self, name: str) -> Columns:
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        counts = [len(table["prior"]) for table in self.values()]
        masses = "both masses" if self.has_secondary else "primary mass alone"
        return (
            f"<Events: {len(self)} events, {min(counts):,} to {max(counts):,} samples each, "
            f"{masses}>"
        )
