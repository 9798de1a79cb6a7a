"""Simulated signals that the searches found, which measure the selection."""

import math
from typing import Any

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, binary_columns, in_unit


class Injections:
    """Found injections.

    Parameters
    ----------
    table
        The columns of `Events`, where `prior` is the density that the injections were drawn from.
    total
        How many were generated, found or not.
    years
        The observing time. With it, a fit also gives the merger rate.
    """

    @checked_call
    def __init__(self, table: Any, total: float, years: float | None = None) -> None:
        self.table = binary_columns(table, "Injections")
        self.total = float(total)
        self.years = None if years is None else float(in_unit(years, "yr", "Injections: years"))
        self.has_secondary = "mass_2" in self.table
        if not len(self) <= self.total < math.inf:
            raise ValueError(
                f"Injections: total is {total}, but {len(self)} were found. "
                "It counts every generated injection, found or not."
            )
        if self.years is not None and not 0 < self.years < math.inf:
            raise ValueError(f"Injections: years must be positive, got {years}.")

    def subsample(self, fraction: float, random_seed: int | None = None) -> "Injections":
        """A random `fraction` of the injections, with `total` scaled to match."""
        if not 0 < fraction <= 1:
            raise ValueError(f"fraction must be above 0 and at most 1, got {fraction}.")
        count = max(round(fraction * len(self)), 1)
        rows = np.sort(np.random.default_rng(random_seed).choice(len(self), count, replace=False))
        table = {name: values[rows] for name, values in self.table.items()}
        return Injections(table, self.total * count / len(self), self.years)

    def __getitem__(self, column: str) -> Array:
        return self.table[column]

    def __len__(self) -> int:
        return len(self.table["prior"])

    def __repr__(self) -> str:
        time = "" if self.years is None else f" in {self.years:.4g} yr"
        return f"<Injections: {len(self):,} found of {self.total:,.0f}{time}>"
