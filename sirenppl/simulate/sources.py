"""Mergers drawn from the same expressions that the likelihood uses."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.integrate import cumulative_trapezoid

from sirenppl.cosmology import Cosmology
from sirenppl.data.columns import Array, Columns
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.sky_values import SkyValues
from sirenppl.hosts.weighting import checked_weights
from sirenppl.numerics.evaluation import evaluate_fixed
from sirenppl.numerics.parameters import Tensor
from sirenppl.population import Population
from sirenppl.selection import SnrCut
from sirenppl.simulate.detector import draw_from
from sirenppl.simulate.footprints import footprint_of

_NODES = 8192
MAX_DRAWS = 2_000_000_000


class Masses:
    """The masses of a population with fixed parameters."""

    def __init__(self, population: Population, both_masses: bool) -> None:
        self.lowest_ratio, self._both = population.lowest_ratio, both_masses
        primary, secondary, rows = population.mass_tables(both_masses)
        count = len(evaluate_fixed([pt.atleast_2d(primary.values)], "A simulation")[0])
        log_m1, log_m2 = (
            t.origin + t.step * (t.values.shape[-1] - 1) * np.linspace(0, 1, _NODES)
            for t in (primary, secondary)
        )
        self._z = np.geomspace(1, 1 + population.z_range[1], _NODES) - 1
        z = pt.constant(self._z)
        by_z, no_rows = population.required_mass().row_at(z), pt.zeros(_NODES)
        tensors = [
            pt.stack([primary.at(log_m1, float(row)) for row in range(count)]),
            secondary.at(log_m2),
            log_m1,
            log_m2,
            population.log_mass_scale(z),
            no_rows if by_z is None else by_z,
            no_rows if rows is None else secondary._replace(values=rows).at(log_m2),
        ]
        primaries, density, self._log_m1, self._log_m2, self._log_scale, self._by_z, by_m2 = (
            _evaluate(tensors, densities=(0, 1))
        )
        self.range = np.exp(self._log_m1[[0, -1]] + [self._log_scale.min(), self._log_scale.max()])
        # Each row of the primary's table is a population of its own, with its share of secondaries.
        shares = (
            np.ones((count, 1))
            if rows is None
            else (1 - np.abs(by_m2 - np.arange(count)[:, None])).clip(0)
        )
        self._below = cumulative_trapezoid(density * shares, self._log_m2, initial=0)
        if both_masses:
            ranges = [self._secondary_range(row, self._log_m1) for row in range(count)]
            primaries = primaries * np.diff(ranges, axis=1)[:, 0]
        self._primaries = primaries
        self._chances = None if rows is None else primaries.sum(axis=1) / primaries.sum()

    def draw(self, z: Array, rng: np.random.Generator) -> Columns:
        """Detector-frame masses at the given redshifts."""
        if self._chances is None:
            rows = np.floor(np.interp(z, self._z, self._by_z) + rng.random(len(z))).astype(int)
        else:
            rows = rng.choice(len(self._chances), len(z), p=self._chances)
        log_masses = np.empty((2, len(z)))
        for row, primary in enumerate(self._primaries):
            own = np.flatnonzero(rows == row)
            log_masses[:, own] = log_m1 = draw_from(self._log_m1, primary, len(own), rng)
            if self._both:
                share = rng.uniform(*self._secondary_range(row, log_m1))
                log_masses[1, own] = np.minimum(
                    np.interp(share, self._below[row], self._log_m2), log_m1
                )
        masses = np.exp(log_masses + np.interp(z, self._z, self._log_scale)) * (1 + z)
        return {"mass_1": masses[0]} | ({"mass_2": masses[1]} if self._both else {})

    def _secondary_range(self, row: int, log_m1: Array) -> tuple[Array, Array]:
        """The secondary's cumulative weight at its lightest and its heaviest."""
        lightest = log_m1 + np.log(max(self.lowest_ratio, 1e-30))
        below = self._below[row]
        return np.interp(lightest, self._log_m2, below), np.interp(log_m1, self._log_m2, below)


class Sources:
    """Mergers that fill a fixed cosmology evenly.

    Attributes
    ----------
    volume
        Mergers per detector-frame year for a local rate of 1 per Gpc^3 per year, over the sky.
    """

    def __init__(
        self, cosmology: Cosmology, population: Population, masses: Masses | None = None
    ) -> None:
        z_min, z_max = population.z_range
        self._z = z_min + (z_max - z_min) * np.linspace(0, 1, _NODES) ** 3
        z = pt.constant(self._z)
        volume, rate = cosmology.differential_comoving_volume(z), population.rate(z) / (1 + z)
        tensors = [4 * np.pi * volume * rate, rate, cosmology.gw_distance(z)]
        self._per_z, self._rate, self._distance = _evaluate(tensors, densities=(0,))
        self.volume = np.trapezoid(self._per_z, self._z) / 1e9
        self.farthest, self._masses = self._distance[-1], masses

    def draw(self, count: int, rng: np.random.Generator) -> Columns:
        """Redshifts and distances, and any detector-frame masses."""
        mergers = self._places(count, rng)
        z = mergers["z"]
        mergers["luminosity_distance"] = np.interp(z, self._z, self._distance)
        return mergers | (self._masses.draw(z, rng) if self._masses else {})

    def detected(self, selection: SnrCut) -> float:
        """The share of the mergers that is detected."""
        found = np.exp(selection.log_statistic(None, self._distance.clip(1e-3)))
        return float(
            np.trapezoid(found * self._per_z, self._z) / np.trapezoid(self._per_z, self._z)
        )

    def _places(self, count: int, rng: np.random.Generator) -> Columns:
        return {"z": draw_from(self._z, self._per_z, count, rng)}


class HostSources(Sources):
    """Mergers in galaxies, whose redshifts are taken as true. They have `host`, `ra` and `dec`."""

    def __init__(
        self,
        cosmology: Cosmology,
        population: Population,
        hosts: Galaxies,
        weight: Any,
        masses: Masses | None = None,
    ) -> None:
        super().__init__(cosmology, population, masses)
        self._hosts = hosts = hosts if isinstance(hosts, Galaxies) else Galaxies(hosts)
        weights = 1.0 if weight is None else checked_weights(hosts, weight, slice(None))
        rates = np.interp(hosts["z"], self._z, self._rate, left=0, right=0) * (hosts["z"] > 0)
        self._cumulative = np.cumsum(weights * rates)
        if not self._cumulative[-1] > 0:
            raise ValueError("No galaxy has any weight within the population's z_range.")

    @cached_property
    def footprint(self) -> SkyValues | None:
        """None for the whole sky."""
        return footprint_of(self._hosts)

    def _places(self, count: int, rng: np.random.Generator) -> Columns:
        rows = np.searchsorted(self._cumulative, (1 - rng.random(count)) * self._cumulative[-1])
        return {"host": rows} | {name: self._hosts[name][rows] for name in ("ra", "dec", "z")}


def _evaluate(tensors: list[Tensor], densities: tuple[int, ...]) -> list[Array]:
    values = evaluate_fixed(tensors, "A simulation")
    if not all(np.isfinite(v).all() for v in values) or min(values[k].min() for k in densities) < 0:
        raise ValueError("The population or the cosmology is undefined at these parameters.")
    return values


def detect_until(
    count: int,
    draw: Callable[[int, np.random.Generator], Columns],
    detect: Callable[[Columns, np.random.Generator], Columns],
    rng: np.random.Generator,
    batch: int = 200_000,
) -> tuple[Columns, int]:
    """The first `count` binaries that are found, and how many had to be drawn."""
    if count < 1:
        raise ValueError(f"Ask for at least one detection, not {count}.")
    batches, found, drawn = [], 0, 0
    while found < count:
        if drawn * count > MAX_DRAWS * (found + 5):
            raise ValueError(
                f"Only {found} of {drawn:,} binaries were found, so {count} detections would take "
                f"over {MAX_DRAWS:,} draws. Lower the end of the population's z_range."
            )
        binaries = draw(batch, rng) | {"number": drawn + 1 + np.arange(batch)}
        batches.append(detect(binaries, rng))
        found, drawn = found + len(batches[-1]["number"]), drawn + batch
    table = {name: np.concatenate([part[name] for part in batches])[:count] for name in batches[0]}
    return table, int(table.pop("number")[-1])
