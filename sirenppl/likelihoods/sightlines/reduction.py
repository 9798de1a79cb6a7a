"""The hosts of each event, summed once into lines that do not depend on the cosmology."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.hosts.cells import cell_edges, even_rule, redshifts_at, share_out, two_point_rule
from sirenppl.hosts.hosts import Hosts
from sirenppl.hosts.kernels import MOMENTS
from sirenppl.hosts.sky_zones import SkyZones
from sirenppl.likelihoods.layers import Layer, whole_sky_areas
from sirenppl.likelihoods.sightlines.ellipsoids import Ellipsoid
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.patches import ConePatch, Patch, summed_profiles
from sirenppl.selection import Selection

_WIDEST_CELL = 0.1
_MOMENTS_AT_ONCE = 2_000_000


class Region(NamedTuple):
    """The part of the sky over which an event's beta runs, with everything per steradian."""

    shares: Array
    """Of its area, at each of the survey's limits."""
    z: Array
    weights: Array
    """(weighting, point), as `z` is: the catalogue's galaxies."""
    relative_range: float = 1.0
    """Of the detector, in that part of the sky."""


class Reduced(NamedTuple):
    lines: list[Line]
    """One for each layer."""
    region: Region | None
    """None is the selection's whole footprint."""
    is_barren: bool
    """Whether its directions were surveyed, and hold no galaxy."""


class Reduction:
    """Reduces localisations, for mergers within `z_range`."""

    def __init__(
        self,
        hosts: Hosts | None,
        layers: list[Layer],
        z_range: tuple[float, float],
        selection: Selection,
        beta_per_cone: bool = False,
    ) -> None:
        self.beta_per_cone = beta_per_cone
        self.hosts, self.layers, self.z_range = hosts, layers, z_range
        self._breaks = hosts.z_range if hosts else ()
        self._selection = selection
        self._selection_step = min(0.7 * selection.width, _WIDEST_CELL)
        self._areas = whole_sky_areas(hosts)
        self._cones: dict[tuple[float, ...], tuple[Array, Array, Array]] = {}
        self._spreads: dict[tuple[int, float], tuple[Array, Array, Array]] = {}

    def sky_regions(self, zones: SkyZones) -> list[Region]:
        """One for each zone, scaled by its share of the whole sky."""
        sizes = zones.areas / (4 * math.pi)
        shares = zones.shares(self.hosts) * sizes[:, None]
        points = [(np.empty(0), np.empty(0))] * len(sizes)
        if self.hosts:
            edges = self.edges(self._selection_step)
            moments = zones.moments(self.hosts, edges) / self.totals()[:, None, None, None]
            points = [self.points(edges, moments[:, k] * size) for k, size in enumerate(sizes)]
        return [
            Region(own, *galaxies, relative_range)
            for own, galaxies, relative_range in zip(shares, points, zones.ranges, strict=True)
        ]

    def reduce(self, patch: Patch | Ellipsoid) -> Reduced:
        if isinstance(patch, Ellipsoid):
            return self._ellipsoid(patch)
        return self._cone(patch) if isinstance(patch, ConePatch) else self._tiled(patch)

    def edges(self, step: float) -> Array:
        assert self.hosts
        return self.hosts.edges(step, self.z_range)

    def totals(self) -> Array:
        """The catalogue's weight under each weighting."""
        assert self.hosts
        return self.hosts.total_moments(self.edges(self._selection_step))[..., 0].sum(axis=1)

    def allows(self, z: Array) -> Array:
        return (z >= self.z_range[0]) & (z <= self.z_range[1])

    def spread(self, layer: int, step: float) -> tuple[Array, Array, Array]:
        """Redshifts, quadrature weights and (limit, z) density of a layer that is no catalogue."""
        if (layer, step) not in self._spreads:
            z, sizes = even_rule(cell_edges(step, *self.z_range, self._breaks))
            self._spreads[layer, step] = z, sizes, self.layers[layer].absent(self.hosts, z)
        return self._spreads[layer, step]

    def cone_totals(self, patch: ConePatch, moments: Array) -> Array:
        """The weight of a whole catalogue with the mean density that this cone takes."""
        if not self.cone_is_footprint:
            return self.totals()
        weights = moments[..., 0].sum(axis=1)
        return np.where(weights > 0, weights, np.inf) * self._areas[1:].sum() / patch.area

    @property
    def cone_is_footprint(self) -> bool:
        if self.hosts is None or not self.beta_per_cone:
            return False
        return self.hosts.is_constant and not self.hosts.has_footprint

    def points(self, edges: Array, moments: Array) -> tuple[Array, Array]:
        """(weighting, point) redshifts and weights."""
        rules = [two_point_rule(part) for part in moments]
        z = np.array([redshifts_at(edges, positions).ravel() for positions, _ in rules])
        return z, np.array([weights.ravel() for _, weights in rules]) * self.allows(z)

    def _in_cone(self, patch: ConePatch, step: float) -> tuple[Array, Array, Array]:
        """The cone's shares at each limit, and its galaxies as points."""
        hosts, cone = self.hosts, patch.cone
        if hosts is None:
            return np.ones(1), np.empty(0), np.empty(0)
        if (key := (cone.ra, cone.dec, cone.area, step)) not in self._cones:
            members, edges = hosts.in_cone(cone), self.edges(step)
            moments = np.concatenate([w.moments(members, edges) for w in hosts.weightings])
            z, weights = self.points(edges, moments)
            if hosts.is_complete or self.cone_is_footprint:
                shares = np.array([0.0, 1.0] if moments.any() else [1.0, 0.0])
            else:
                shares = hosts.survey.areas(patch.tiles).sum(axis=0)
            weights /= self.cone_totals(patch, moments)[:, None]
            self._cones[key] = shares / shares.sum(), z, weights
        return self._cones[key]

    def _cone(self, patch: ConePatch) -> Reduced:
        # Cells as fine as the selection needs are kept for Z_i too, unless that would slow it.
        step = min(patch.step, self._selection_step)
        step = step if step > 0.7 * patch.step else patch.step
        shares, z, weights = self._in_cone(patch, step)
        lines = []
        for index, layer in enumerate(self.layers):
            if layer.is_catalogue:
                points = z[layer.weighting], weights[layer.weighting]
            else:
                nodes, sizes, density = self.spread(index, 1.5 * step)
                points = nodes, patch.area * sizes * (shares @ density)
            lines.append(Line.sharing(*points, patch.log_profile, patch.log_distance))
        is_barren = not weights.any() and (self.cone_is_footprint or self._is_surveyed(shares[0]))
        if not self.beta_per_cone:
            return Reduced(lines, None, is_barren)
        shares, z, weights = self._in_cone(patch, min(step, self._selection_step))
        relative_range = self._selection.range_towards((patch.cone.ra, patch.cone.dec))
        return Reduced(lines, Region(shares, z, weights / patch.area, relative_range), is_barren)

    def _tiled(self, patch: Patch) -> Reduced:
        hosts, lines, outside = self.hosts, [], 0.0
        if not (hosts and hosts.is_complete):
            areas = hosts.survey.areas(patch.tiles) if hosts else patch.tiles.areas[:, None]
            profiles = summed_profiles(patch, areas)
            posterior = profiles @ np.exp(3 * patch.log_distance)
            outside = posterior[0] / posterior.sum()
        for index, layer in enumerate(self.layers):
            if layer.is_catalogue:
                lines.append(self._galaxies(patch, layer.weighting))
                continue
            z, weights, mixes, mix = self._mixes(index, patch.step, posterior > 0)
            lines.append(Line.of_profiles(z, weights, mix, mixes @ profiles, patch.log_distance))
        return Reduced(lines, None, self._is_surveyed(outside) and not len(lines[0].z))

    def _ellipsoid(self, ellipsoid: Ellipsoid) -> Reduced:
        lines, gaussians = [], ellipsoid.gaussians(self.z_range[1])
        if self.hosts:
            found = zip(
                ellipsoid.galaxy_lines(self.hosts, self.z_range), self.totals(), strict=True
            )
            lines = [line.scaled(self.allows(line.z) / total) for line, total in found]
        shares, means = ellipsoid.by_limit(self.hosts)
        for index in range(len(lines), len(self.layers)):
            z, weights, mixes, mix = self._mixes(index, 1.5 * gaussians.step, shares.any(axis=1))
            lines.append(gaussians.line(z, weights, mixes @ shares, mix, means))
        return Reduced(lines, None, self._is_surveyed(shares[0].sum()) and not len(lines[0].z))

    def _is_surveyed(self, share_outside: float) -> bool:
        return self.hosts is not None and (self.hosts.is_complete or share_outside < 0.5)

    def _mixes(
        self, layer: int, step: float, is_reached: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Points of a layer that is no catalogue, for an event that reaches some of the limits.

        Returns their redshifts and weights, the distinct (mix, limit) proportions, and their mixes.
        """
        # Rounded, so that events can share the points.
        step = min(2 ** (np.floor(4 * np.log2(2 * step)) / 4), _WIDEST_CELL)
        z, sizes, density = self.spread(layer, step)
        density = density * is_reached[:, None]
        scale = density.max(axis=0)
        z, sizes, density, scale = (v[..., scale > 0] for v in (z, sizes, density, scale))
        mixes, mix = np.unique(density / scale, axis=1, return_inverse=True)
        return z, sizes * scale, mixes.T, mix

    def _galaxies(self, patch: Patch, weighting: int) -> Line:
        """Two points in each cell, placed for all its galaxies, share their likelihood."""
        assert self.hosts
        edges, nodes = self.edges(patch.step), patch.log_distance
        overall = np.zeros((len(edges) - 1, MOMENTS))
        by_node = np.zeros((2, len(edges) - 1, len(nodes)))
        members, tile = self.hosts.in_tiles(patch.tiles)
        for chunk, tiles, rows in _by_tiles(tile, _MOMENTS_AT_ONCE // overall.size + 1):
            moments = self.hosts.weightings[weighting].moments(
                members[chunk], edges, rows, len(tiles)
            )
            profiles = patch.profiles(tiles)
            overall += np.tensordot(profiles @ np.exp(3 * (nodes - nodes[-1])), moments, 1)
            used = np.flatnonzero(moments[:, :, 0].any(axis=0))
            for power in range(2):
                by_node[power, used] += moments[:, used, power].T @ profiles
        positions = two_point_rule(overall)[0]
        line = Line.of_pairs(redshifts_at(edges, positions), *share_out(positions, *by_node), nodes)
        return line.scaled(self.allows(line.z) / self.totals()[weighting])


def _by_tiles(tile: Array, most: int) -> Iterator[tuple[slice, Array, Array]]:
    """Slices of the rising `tile` with up to `most` distinct ones; those; and indices into them."""
    is_first = np.diff(tile, prepend=-1) > 0
    starts = np.append(np.flatnonzero(is_first)[::most], len(tile))
    for chunk in map(slice, starts[:-1], starts[1:]):
        yield chunk, tile[chunk][is_first[chunk]], np.cumsum(is_first[chunk]) - 1
