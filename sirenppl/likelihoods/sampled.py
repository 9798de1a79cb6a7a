"""Z_i and beta as Monte Carlo sums over posterior samples and found injections."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from sirenppl.cosmology import Cosmology
from sirenppl.data.columns import Array, Columns
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.likelihoods.coverage import Coverage
from sirenppl.likelihoods.host_table import HostTable
from sirenppl.likelihoods.ops.weighted_sums import NO_HOSTS, Factors
from sirenppl.likelihoods.points import PointSet, distance_grid, lay_out
from sirenppl.numerics.parameters import Tensor, data
from sirenppl.population import DistanceTables, MassTables, Population

INJECTIONS_PER_EVENT = 4
"""The least effective injections per event (Farr 2019, arXiv:1904.10879)."""
_WALL_FOOT = 1.1
_WALL_STEEPNESS = 20
_MOST_LOST = 0.95


class SampledSums:
    """The sums over samples and injections, as tensors, with what is needed to judge them.

    Attributes
    ----------
    samples, injections, squares
        The points of the events, of the selection, and of the selection's variance.
    lost
        The share of each event's samples outside the injections' coverage.
    mass_range
        Source-frame masses that hold the events with room to spare, for curves.
    wall_foot
        The number of effective injections below which the wall is felt.
    """

    def __init__(
        self,
        name: str,
        cosmology: Cosmology,
        population: Population,
        events: Events,
        injections: Injections,
        hosts: HostTable | None = None,
    ) -> None:
        if events.has_secondary != injections.has_secondary:
            raise ValueError("Give 'mass_2' for both the events and the injections, or neither.")
        masses = population.mass_tables(both=events.has_secondary)
        self.total, self.years = injections.total, injections.years
        self.wall_foot = wall_foot(len(events))
        self.coverage = Coverage(injections.table)
        tables = list(events.values())
        covered = [self.coverage.contains(table) for table in tables]
        self.sample_counts = np.array([len(rows) for rows in covered])
        self.lost = 1 - np.array([rows.mean() for rows in covered])
        self._refuse_uncovered(list(events))
        self.mass_range = _mass_range(tables, self.coverage)

        self.has_secondary = events.has_secondary
        self.log_distance = log_distance = distance_grid([*tables, injections.table])
        keep = [
            rows & paired(table, population) for table, rows in zip(tables, covered, strict=True)
        ]
        points, log_scale = lay_out(tables, keep, log_distance, hosts.stretches if hosts else ())
        self.samples = PointSet(f"{name}_samples", points, len(events), influence=1.0)
        keep = [paired(injections.table, population)]
        stretch = hosts.injection_stretch if hosts else None
        stretches = () if stretch is None else [stretch]
        points, (selection_scale,) = lay_out([injections.table], keep, log_distance, stretches)
        self.injections = PointSet(f"{name}_injections", points, 1, influence=-len(events))
        self.squares = self.injections.squared(f"{name}_squares")
        self.log_selection_scale = selection_scale - np.log(self.total)

        self.space = space = population.distance_tables(cosmology, log_distance)
        factors = sample_factors = uniform_factors(population, space, masses)
        self.is_valid = space.is_valid & pt.all(space.density >= 0) & pt.all(factors.primary >= 0)
        self.is_valid &= (masses.primary.step > 0) & pt.all(pt.abs(space.shift) < np.inf)
        log_scale -= np.log(self.sample_counts)
        if hosts:
            layers, sky_average = hosts.along(space.z)
            sample_factors = factors._replace(hosts=hosts.shared, layers=layers)
            factors = factors._replace(density=space.density * sky_average)
        self.sample_factors, self.evidence = sample_factors, self.samples.sums(sample_factors)
        self.log_evidence = pt.log(self.evidence) + data(log_scale, f"{name}_scales")
        found = self.injections.sums(sample_factors if stretches else factors)[0]
        square = self.squares.sums(factors.squared())[0]
        self.log_selection = pt.log(found) + data(self.log_selection_scale, f"{name}_scale")
        total = data(self.total, f"{name}_total")
        self.selection_variance = relative_variance(found, square, total)

    @property
    def point_sets(self) -> tuple[PointSet, ...]:
        return self.samples, self.injections, self.squares

    def wall(self) -> Tensor:
        """A log-probability that is zero with enough effective injections, then falls steeply."""
        shortfall = pt.log(pt.maximum(self.wall_foot * self.selection_variance, 1.0))
        return pt.where(shortfall < np.inf, -((_WALL_STEEPNESS * shortfall) ** 2), -np.inf)

    def _refuse_uncovered(self, names: list[str]) -> None:
        uncovered = np.flatnonzero(self.lost > _MOST_LOST)
        if uncovered.size:
            lightest, heaviest = self.coverage.source_range
            shares = ", ".join(f"{names[k]} ({self.lost[k]:.0%})" for k in uncovered)
            raise ValueError(
                f"Nearly all samples of {shares} lie outside the masses that the found injections "
                f"reach ({lightest:.3g} to {heaviest:.3g} solar masses in the source frame). "
                "Use injections that cover these events, or leave the events out."
            )


def wall_foot(events: int) -> float:
    return _WALL_FOOT * INJECTIONS_PER_EVENT * events


def uniform_factors(population: Population, space: DistanceTables, masses: MassTables) -> Factors:
    """The factors of mergers without a galaxy catalogue."""
    primary, secondary, by_secondary = masses
    axes = pt.stack([primary.origin, primary.step, secondary.origin, secondary.step])
    rows = population.required_mass().row_at(space.z), by_secondary
    return Factors(
        pt.constant(NO_HOSTS),
        space.shift,
        space.density,
        pt.atleast_2d(primary.values),
        secondary.values,
        axes,
        pt.constant(np.zeros((2, 1))),
        *(pt.constant(np.zeros(1)) if table is None else table for table in rows),
    )


def relative_variance(total: Any, sum_of_squares: Any, count: Any) -> Any:
    """The Monte Carlo variance of ln(total), where `count` draws gave the weights."""
    return sum_of_squares / total**2 - 1 / count


def _mass_range(tables: list[Columns], coverage: Coverage) -> tuple[float, float]:
    typical = [
        np.median(table[name]) / (1 + coverage.redshift(np.median(table["luminosity_distance"])))
        for table in tables
        for name in ("mass_1", "mass_2")
        if name in table
    ]
    return min(typical) / 2.5, max(typical) * 2


def paired(table: Columns, population: Population) -> Array:
    """The rows whose mass ratio the population allows."""
    return table.get("mass_2", table["mass_1"]) > population.lowest_ratio * table["mass_1"]
