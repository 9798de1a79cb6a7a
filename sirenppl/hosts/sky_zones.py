"""The part of the sky over which beta runs, and the hosts that it holds."""

import math

import numpy as np
from scipy import sparse

from sirenppl.data.columns import Array
from sirenppl.data.injections import Injections
from sirenppl.data.sky import FINEST_COUNT, Tiles, pixel_of
from sirenppl.data.sky_values import SkyValues
from sirenppl.hosts.hosts import Hosts
from sirenppl.selection import Selection

# A detector's antenna pattern is broad, so 48 pixels follow it.
_ORDER_OF_INJECTIONS = 1


class SkyZones:
    """A selection's footprint, cut into zones within which the detector is equally sensitive.

    Attributes
    ----------
    areas
        Of each zone in steradians, times the probability that an event there is chosen.
    ranges
        The detector's relative range in each zone.
    rates
        The share of the detections that each zone gives, for uniform hosts.
    spill
        The share of the events' probability that lies outside both the footprint and the survey.
        Events are chosen by their measured directions, so that share of beta comes from there.
    """

    def __init__(self, selection: Selection | Injections) -> None:
        self.footprint = selection.footprint or SkyValues.uniform(1)
        self.spill = 0.0
        self._injected = _directions_of(selection)
        sensitivity = getattr(selection, "sensitivity", None)
        labels = sensitivity or SkyValues.uniform(1)
        if self._injected is not None:
            pixels = np.arange(12 * 4**_ORDER_OF_INJECTIONS)
            labels = SkyValues.of_pixels(pixels, _ORDER_OF_INJECTIONS, pixels + 1.0, 0)
        starts = np.union1d(self.footprint.starts, labels.starts)
        stops = np.append(starts[1:], FINEST_COUNT)
        used = self.footprint.at(starts) * labels.at(starts) > 0
        if not used.any():
            raise ValueError(
                "The selection's footprint is empty, or its sensitivity is zero there."
            )
        self._tiles = Tiles(starts[used], stops[used])
        self._chosen = self.footprint.at(self._tiles.start)
        distinct, self._zone = np.unique(labels.at(self._tiles.start), return_inverse=True)
        self.areas = np.bincount(self._zone, self._chosen * self._tiles.areas)
        self.ranges = distinct if sensitivity else np.ones(len(distinct))
        rates = self.areas * self.ranges**3
        if self._injected is not None:
            chances = self.footprint.at(self._injected)
            rates = np.bincount(self.zone_of(self._injected), chances, len(distinct))
        self.rates = rates / rates.sum()
        self._is_whole_sky = len(starts) == 1

    @property
    def sky_fraction(self) -> float:
        return float(self.areas.sum() / (4 * math.pi))

    @property
    def injection_zones(self) -> Array | None:
        """The zone of each injection, if they have directions."""
        return None if self._injected is None else self.zone_of(self._injected)

    def zone_of(self, finest: Array) -> Array:
        """The zone of each of the finest pixels, or -1."""
        return np.append(self._zone, -1)[self._tiles.holding(finest)]

    def shares(self, hosts: Hosts | None) -> Array:
        """The (zone, limit) shares of the zones' areas at each of the survey's limits."""
        if hosts is None:
            return np.ones((len(self.areas), 1))
        gather = sparse.csr_array((self._chosen, (self._zone, np.arange(len(self._zone)))))
        areas = (gather @ hosts.survey.areas(self._tiles)).toarray()
        shares = (1 - self.spill) * areas / self.areas[:, None]
        shares[:, 0] += self.spill
        return shares

    def moments(self, hosts: Hosts, edges: Array) -> Array:
        """The galaxies' (weighting, zone, cell, power) moments per steradian."""
        if self._is_whole_sky:
            return hosts.total_moments(edges)[:, None] / (4 * math.pi)
        members, tile = hosts.in_tiles(self._tiles)
        places = self._zone[tile], len(self.areas), self._chosen[tile]
        moments = np.array([w.moments(members, edges, *places) for w in hosts.weightings])
        return (1 - self.spill) * moments / self.areas[:, None, None]

    def expected_pixels(self, hosts: Hosts, count: int, rng: np.random.Generator) -> Array:
        """Random finest pixels, spread over the sky as the detections are expected to be."""
        weights = self._chosen * (self.rates / self.areas)[self._zone]
        if hosts.is_complete:
            first, last = np.searchsorted(hosts.pixels, self._tiles)
            if (weights := weights * (last - first)).any():
                tile = rng.choice(len(weights), count, p=weights / weights.sum())
                return hosts.pixels[rng.integers(first[tile], last[tile])]
            raise ValueError("The catalogue is declared complete, but misses the footprint.")
        weights = weights * self._tiles.areas
        tile = rng.choice(len(weights), count, p=weights / weights.sum())
        return rng.integers(self._tiles.start[tile], self._tiles.stop[tile])


def _directions_of(selection: Selection | Injections) -> Array | None:
    if isinstance(selection, Injections) and "ra" in selection.table:
        return pixel_of(np.degrees(selection["ra"]), np.degrees(selection["dec"]))
    return None
