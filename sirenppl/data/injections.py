"""Simulated signals that the searches found, which measure the selection."""

import math
from typing import Any

import numpy as np

from sirenppl.data.calls import checked_call, require_type, warn
from sirenppl.data.columns import Array, Columns, binary_columns, in_unit, require, take_columns
from sirenppl.data.footprints import same_footprint, sky_mask, sky_mean
from sirenppl.data.runs import run_name, runs_overlap
from sirenppl.data.sky import pixel_of
from sirenppl.data.spins import MAX_SPIN, SPINS, spin_columns, spin_limits
from sirenppl.data.statistics import STATISTICS, statistic_columns
from sirenppl.data.thresholds import Threshold, checked_threshold, merged_threshold

LIMITS = ("max_spin_1", "max_spin_2")


class Injections:
    """Found injections.

    Parameters
    ----------
    table
        The columns of `Events`, where `prior` is the density that the injections were drawn from.
        Optional are `snr`, the observed signal-to-noise ratio; `optimal_snr`, that without noise;
        `far`, the false-alarm rate per year; and `run`, such as "O3" or "O4a", which are kept as
        the numbers 3 and 4.1. NaN marks a row that lacks one of those.
    total
        How many were generated, found or not.
    years
        The observing time. With it, a fit also gives the merger rate.
    threshold
        The `Threshold` by which they were found, if it is known.
    footprint
        The sky mask that `prior` already accounts for. To apply one, call `within`.
    max_spin
        `prior` is for isotropic spins that are uniform in magnitude up to this: a number, by
        default 0.99, or a pair of numbers or of columns for the two components. With spins, or
        where it varies, it is kept in the columns `max_spin_1` and `max_spin_2`. The attribute
        is the largest limit.

    Examples
    --------
    >>> found = {"mass_1": [36.0], "luminosity_distance": [440.0], "prior": [1e-6], "run": ["O3"]}
    >>> Injections(found, total=50, years=0.9, threshold=Threshold(far=1))
    <Injections: 1 found of 50 in 0.9 yr, O3, FAR below 1 per year>
    """

    @checked_call
    def __init__(
        self,
        table: Any,
        total: float,
        years: float | None = None,
        *,
        threshold: Threshold | None = None,
        footprint: Any = None,
        max_spin: Any = None,
    ) -> None:
        self.table = binary_columns(table, "Injections")
        self.table |= spin_columns(table, self.table, "Injections")
        self.table |= statistic_columns(table, len(self), "Injections")
        self.max_spin = self._keep_spin_limits(table, max_spin)
        self.total = float(total)
        self.years = None if years is None else float(in_unit(years, "yr", "Injections: years"))
        self.threshold = checked_threshold(threshold)
        self.footprint = None if footprint is None else sky_mask(footprint)
        self.has_secondary = "mass_2" in self.table
        if not len(self) <= self.total < math.inf:
            raise ValueError(
                f"Injections: total is {total}, but {len(self)} were found. "
                "It counts every generated injection, found or not."
            )
        if self.years is not None and not 0 < self.years < math.inf:
            raise ValueError(f"Injections: years must be positive, got {years}.")

    @property
    def runs(self) -> list[str]:
        """The names of the observing runs that are known to be among them."""
        numbers = np.unique(self.table.get("run", []))
        return [run_name(number) for number in numbers[np.isfinite(numbers)]]

    def select(self, rows: Any) -> "Injections":
        """Those where the boolean array `rows` is true. The others count as missed.

        Examples
        --------
        >>> found = {"mass_1": [9, 8], "luminosity_distance": [90, 80], "prior": [1, 1]}
        >>> both = Injections(found | {"run": ["O3", "O4a"]}, total=50)
        >>> both.select(both["run"] < 4)
        <Injections: 1 found of 50, O3>
        """
        rows = np.asarray(rows)
        if rows.dtype != bool or rows.shape != (len(self),):
            raise ValueError(f"select takes one boolean for each of the {len(self)} injections.")
        return self._with(self._rows(rows))

    def subsample(self, fraction: float, random_seed: int | None = None) -> "Injections":
        """A random `fraction` of the injections, with `total` scaled to match."""
        if not 0 < fraction <= 1:
            raise ValueError(f"fraction must be above 0 and at most 1, got {fraction}.")
        count = max(round(fraction * len(self)), 1)
        rows = np.sort(np.random.default_rng(random_seed).choice(len(self), count, replace=False))
        return self._with(self._rows(rows), total=self.total * count / len(self))

    def within(self, footprint: Any) -> "Injections":
        """The selection of events that were chosen by their direction.

        Injections without directions are taken to be found equally well all over the sky.

        Parameters
        ----------
        footprint
            A HEALPix map in RING order: booleans, or the probability that an event is kept.

        Examples
        --------
        >>> found = Injections({"mass_1": [9], "luminosity_distance": [90], "prior": [1]}, 50)
        >>> found.within(np.arange(12) < 3)["prior"]
        array([4.])
        """
        if self.footprint is not None:
            raise ValueError(
                "These injections already have a footprint. Start from those of the whole sky."
            )
        mask = sky_mask(footprint)
        if "ra" in self.table:
            kept = mask.at(pixel_of(np.degrees(self["ra"]), np.degrees(self["dec"])))
        else:
            kept = np.full(len(self), sky_mean(mask))
        if not kept.any():
            raise ValueError("No injection lies in the footprint.")
        table = self._rows(kept > 0)
        table["prior"] = table["prior"] / kept[kept > 0]
        return self._with(table, footprint=mask)

    def merge(self, other: "Injections") -> "Injections":
        """The injections of two different observing runs, each weighted by its own time.

        The totals and the times add, and each run's `prior` is multiplied by its share of the
        total over its share of the time.

        Parameters
        ----------
        other
            The other run's injections. Both need `years`.

        Examples
        --------
        >>> o3 = Injections({"mass_1": [9], "luminosity_distance": [90], "prior": [1]}, 50, 1)
        >>> o4 = Injections({"mass_1": [8], "luminosity_distance": [80], "prior": [1]}, 50, 4)
        >>> o3.merge(o4)["prior"]
        array([2.5  , 0.625])
        """
        require_type("other", other, Injections)
        if self.years is None or other.years is None:
            raise ValueError("Runs are weighted by their observing times: give both years=.")
        self._require_other_run(other)
        total = self.total + other.total
        years = self.years + other.years
        tables = []
        for run, time in ((self, self.years), (other, other.years)):
            table = run.table | {"prior": run["prior"] * (run.total / total) / (time / years)}
            for name in (self.table.keys() | other.table.keys()) & set(STATISTICS):
                table.setdefault(name, np.full(len(run), np.nan))
            tables.append({name: np.full(len(run), run.max_spin) for name in LIMITS} | table)
        if lost := sorted(tables[0].keys() ^ tables[1].keys()):
            warn(f"Only one of the two runs has the columns {lost}, so they are left out.")
        shared = [name for name in tables[0] if name not in lost]
        merged = {name: np.concatenate([table[name] for table in tables]) for name in shared}
        threshold = merged_threshold(self.threshold, other.threshold)
        return self._with(merged, total=total, years=years, threshold=threshold)

    def _require_other_run(self, other: "Injections") -> None:
        if self.has_secondary != other.has_secondary:
            raise ValueError("Only one of the two sets of injections has 'mass_2'.")
        if not same_footprint(self.footprint, other.footprint):
            raise ValueError("The injections have different footprints: merge, then call within.")
        shared = [run for run in self.runs if any(runs_overlap(run, o) for o in other.runs)]
        if shared or np.array_equal(self["mass_1"], other["mass_1"]):
            raise ValueError(
                f"Both sets of injections are of {', '.join(shared) or 'the same run'}, whose "
                "time would count twice. Only different observing runs can be merged."
            )

    def _keep_spin_limits(self, table: Any, max_spin: Any) -> float:
        columns = take_columns(table, dict.fromkeys(LIMITS), (), "Injections")
        if len(columns) == 1:
            raise ValueError(f"Injections: give both of the columns {LIMITS}, or neither.")
        stated = tuple(columns.values()) or (MAX_SPIN if max_spin is None else max_spin)
        limits = spin_limits(stated, self.table, "Injections")
        if columns and max_spin is not None:
            given = spin_limits(max_spin, self.table, "Injections")
            for name, limit, other in zip(LIMITS, limits, given, strict=True):
                require(limit == other, limit, f"Injections: {name!r} contradicts max_spin=")
        largest = float(np.max(limits))
        if np.min(limits) < largest or self.table.keys() & set(SPINS):
            pair = dict(zip(LIMITS, limits, strict=True))
            self.table |= take_columns(pair, dict.fromkeys(LIMITS), (), "Injections")
        return largest

    def _rows(self, rows: Array) -> Columns:
        return {name: values[rows] for name, values in self.table.items()}

    def _with(self, table: Columns, **changes: Any) -> "Injections":
        options: dict[str, Any] = {
            "total": self.total,
            "years": self.years,
            "threshold": self.threshold,
            "footprint": self.footprint,
            "max_spin": None if LIMITS[0] in table else self.max_spin,
        }
        return Injections(table, **options | changes)

    def __getitem__(self, column: str) -> Array:
        return self.table[column]

    def __len__(self) -> int:
        return len(self.table["prior"])

    def __repr__(self) -> str:
        time = "" if self.years is None else f" in {self.years:.4g} yr"
        parts = [f"{len(self):,} found of {self.total:,.0f}{time}", "+".join(self.runs)]
        if self.threshold is not None:
            parts.append(str(self.threshold))
        if self.footprint is not None:
            parts.append(f"over {sky_mean(self.footprint):.1%} of the sky")
        return f"<Injections: {', '.join(filter(None, parts))}>"
