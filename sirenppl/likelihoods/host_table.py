"""The density of hosts along the directions of posterior samples, for fits with masses.

A sample sees the hosts through the kernels of `smoothing`. That equals a sum, over the galaxies, of
the samples' smoothed density, in which each sample keeps the source masses of its own distance.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from scipy import sparse

from sirenppl.cosmology import DistanceLadder
from sirenppl.data.columns import Array, Columns
from sirenppl.data.events import Events
from sirenppl.data.galaxies import SPEED_OF_LIGHT
from sirenppl.data.localisations import Counterpart
from sirenppl.hosts.cells import NEAREST, cell_edges, even_rule, masses_at_edges
from sirenppl.hosts.hosts import Hosts
from sirenppl.hosts.sky_zones import SkyZones
from sirenppl.hosts.weighting import gaussian_moments
from sirenppl.likelihoods import smoothing
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.layers import Layer, layers_of
from sirenppl.likelihoods.ops.weighted_kernels import DISTANCE, HOST_SCALE, HOST_START
from sirenppl.likelihoods.ops.weighted_sums import NO_HOSTS, Factors
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.tables import interpolate

_SELECTION_BANDWIDTH = 0.04
_SMALLEST_BANDWIDTH = 0.004
# Tables reach down to the redshift of the nearest sample at this H0, and are level below.
_LOWEST_H0 = 2.0
_MARGIN = 0.6
_NODES_PER_BANDWIDTH = 3
# Room beyond both ends of a table, for the samples that are moved by `smoothing.sharpening`.
_SPARE_NODES = math.ceil(smoothing.MOST_SHARPENING * _NODES_PER_BANDWIDTH) + 1


class Blur:
    """Smooths in ln z onto even nodes, which span `span` in steps of a third of a bandwidth."""

    def __init__(
        self, span: tuple[float, float], bandwidth: float, tail: smoothing.Tail | None = None
    ) -> None:
        self._tail = tail
        self.bandwidth = bandwidth
        self.step = bandwidth / _NODES_PER_BANDWIDTH
        count = math.ceil(math.log(span[1] / span[0]) / self.step) + 2
        self.nodes = math.log(span[0]) + self.step * np.arange(-_SPARE_NODES, count + _SPARE_NODES)
        # Sharing between a cell's edges, and interpolating between nodes, each smooth a little.
        self._width = math.sqrt(bandwidth**2 - self.step**2 / 3)

    def matrix(self, z: Array, sizes: Array) -> sparse.csr_array:
        """From integrals of a function of redshift, times `sizes`, at `z`, to its node values."""
        kernels = smoothing.gaussians(np.log(z), self.nodes, self._width)
        if tail := self._tail:
            wide = smoothing.gaussians(np.log(z), self.nodes, math.hypot(self._width, tail.width))
            kernels = (1 - tail.share) * kernels + tail.share * wide
        return kernels * (sizes / z)[:, None]

    def smooth(self, function: Callable[[Array], Array], breaks: tuple[float, ...]) -> Array:
        low, high = np.exp(self.nodes[[0, -1]])
        z, sizes = even_rule(cell_edges(self.step, low, high, breaks))
        matrix = self.matrix(z, sizes)
        return function(z) @ matrix / (matrix.sum(axis=0) + 1e-300)


class Part(NamedTuple):
    """The hosts that one event's samples, or the injections, see."""

    values: Array
    """(anchor, node, layer)."""
    anchor: Array
    """Of each point."""
    step: float
    shift: Array | float = 0.0
    """Of each point's kernel, in ln z."""


class HostTable:
    """Stretches of a (place, layer) table, and each point's start and scale in it.

    Attributes
    ----------
    stretches, injection_stretch
        The starts and scales of each event's samples, and of injections that have directions.
    firsts
        Where each event's part of the table begins.
    """

    def __init__(
        self,
        name: str,
        span: tuple[float, float],
        events: list[Part],
        injections: Part | None = None,
    ) -> None:
        self._span = span
        parts = [*events, injections] if injections else events
        self.firsts = np.cumsum([0, *(math.prod(part.values.shape[:2]) for part in parts)])
        stretches = []
        for first, (values, anchor, step, shift) in zip(self.firsts, parts, strict=False):
            starts = first + anchor * values.shape[1] + _SPARE_NODES + shift / step
            stretches.append(np.column_stack([starts, np.full(len(anchor), 1 / step)]))
        self.stretches = stretches[: len(events)]
        self.injection_stretch = stretches[-1] if injections else None
        table = np.concatenate([values.reshape(-1, values.shape[2]) for values, *_ in parts])
        shape = (None, table.shape[1])
        self.shared = pytensor.shared(table, f"{name}_hosts", borrow=True, shape=shape)

    def along(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """At these redshifts, `Factors.layers`, and the density of hosts that beta sees."""
        return pt.stack([self._place(z), pt.ones_like(z)], axis=1), pt.constant(1.0)

    def _place(self, z: Tensor) -> Tensor:
        # NaN would index outside the table.
        inside = pt.where(z > self._span[0], pt.minimum(z, self._span[1]), self._span[0])
        return pt.log(inside / self._span[0])


def counterpart_table(
    name: str, events: Events, counterparts: Mapping[str, Counterpart]
) -> HostTable:
    """Each event's hosts are the likelihood of its counterpart's redshift."""
    span, parts = _span(events, max(c.z + 12 * c.sigma_z for c in counterparts.values())), []
    for event, samples in events.items():
        z, sigma = counterparts[event].z, counterparts[event].sigma_z
        bandwidth = smoothing.counterpart_bandwidth(samples, sigma / z)
        blur = Blur(span, bandwidth, smoothing.tail_of(samples))
        edges = cell_edges(blur.step, *span)
        masses = masses_at_edges(gaussian_moments(z, sigma, 1, edges))
        used = np.flatnonzero(masses)
        values = masses[used] @ blur.matrix(edges[used], np.ones(len(used)))
        anchor = np.zeros(len(samples["prior"]), int)
        shift = smoothing.sharpening(samples, blur.bandwidth)
        parts.append(Part(values.astype(np.float32)[None, :, None], anchor, blur.step, shift))
    return HostTable(name, span, parts)


class CatalogueTable(HostTable):
    """The hosts of a catalogue.

    Attributes
    ----------
    without_galaxies
        The events whose directions are surveyed and hold no galaxy.
    """

    def __init__(
        self, name: str, events: Events, hosts: Hosts, ladder: DistanceLadder, zones: SkyZones
    ) -> None:
        self._hosts, self._ladder, self.layers = hosts, ladder, layers_of(hosts, ladder)
        self._span = span = _span(events, hosts.z_range[1])
        self._blur = blur = Blur(span, _SELECTION_BANDWIDTH)
        edges = hosts.edges(blur.step)
        self._totals = hosts.total_moments(edges)[..., 0].sum(axis=1)
        masses = masses_at_edges(zones.moments(hosts, edges))
        by_zone = self._values(blur, edges, masses, zones.shares(hosts))
        self._average = np.tensordot(zones.rates, by_zone, 1).T
        anchor = zones.injection_zones
        injections = None if anchor is None else Part(by_zone, anchor, blur.step)
        self.without_galaxies: list[str] = []
        super().__init__(name, span, each_event(self._event, events), injections)

    def along(self, z: Tensor) -> tuple[Tensor, Tensor]:
        ladder, place = self._ladder, self._place(z)
        log_ratios = np.log(self._hosts.fiducial.volume(ladder.z)) - ladder.log_volumes
        crowding = pt.exp(ladder.at(log_ratios, pt.maximum(z, ladder.z[0])))
        factors = [
            layer.coefficient * (crowding if layer.is_catalogue else pt.ones_like(z))
            for layer in self.layers
        ]
        average = sum(
            factor * interpolate(values, place / self._blur.step + _SPARE_NODES)
            for factor, values in zip(factors, self._average, strict=True)
        )
        return pt.stack([place, *factors], axis=1), average

    def host_probabilities(
        self, samples: Columns, points: Array, factors: Factors
    ) -> tuple[Array, Array]:
        """The catalogue's rows in an event's directions, and their mean shares of its Z_i."""
        hosts, (kernel, blur) = self._hosts, self._kernels(samples)
        edges, (members, tile) = hosts.edges(blur.step), hosts.in_tiles(kernel.tiles)
        # What Z_i takes from each value of the event's part of the table, relative to Z_i.
        first = self.firsts[np.searchsorted(self.firsts, points[0, HOST_START]) - 1]
        steps, bare = np.arange(factors.layers.shape[1]), factors._replace(hosts=NO_HOSTS)
        weights = bare.weights(points) / factors.weights(points).sum(axis=1, keepdims=True)
        response = np.zeros((len(hosts.weightings), kernel.density.shape[1] * len(blur.nodes)))
        for own, layers in zip(weights / len(weights), factors.layers, strict=True):
            place, *by_layer = (np.interp(points[:, DISTANCE], steps, row) for row in layers.T)
            cell, part = np.divmod(points[:, HOST_START] - first + points[:, HOST_SCALE] * place, 1)
            for taken, factor in zip(response, by_layer, strict=False):
                np.add.at(taken, cell.astype(int), own * factor * (1 - part))
                np.add.at(taken, cell.astype(int) + 1, own * factor * part)
        probabilities = np.zeros(len(members))
        for k, weighting in enumerate(hosts.weightings):
            by_edge = response[k].reshape(-1, len(blur.nodes)) @ self._onto_nodes(blur, edges, k).T
            for chunk, weights in weighting.each_alone(members, edges):
                probabilities[chunk] += np.sum(weights * (kernel.density[tile[chunk]] @ by_edge), 1)
        return hosts.sample.rows[members], probabilities

    def _kernels(self, samples: Columns) -> tuple[smoothing.SkyKernel, Blur]:
        bandwidth = max(smoothing.distance_bandwidth(samples, dimensions=3), _SMALLEST_BANDWIDTH)
        return smoothing.sky_kernel(samples), Blur(
            self._span, bandwidth, smoothing.tail_of(samples)
        )

    def _onto_nodes(self, blur: Blur, edges: Array, weighting: int) -> sparse.csr_array:
        return blur.matrix(
            edges, 1 / (self._hosts.fiducial.volume(edges) * self._totals[weighting])
        )

    def _event(self, event: str, samples: Columns) -> Part:
        if "ra" not in samples:
            anchor = np.zeros(len(samples["prior"]), int)
            return Part(self._average.T[None].astype(np.float32), anchor, self._blur.step)
        hosts, (kernel, blur) = self._hosts, self._kernels(samples)
        edges, (members, tile) = hosts.edges(blur.step), hosts.in_tiles(kernel.tiles)
        masses = np.array(
            [
                kernel.density.T
                @ masses_at_edges(w.moments(members, edges, tile, kernel.density.shape[0]))
                for w in hosts.weightings
            ]
        )
        shares = (kernel.density.T @ hosts.survey.areas(kernel.tiles)).toarray()
        if not masses.any() and (hosts.is_complete or shares[kernel.anchor, 0].mean() < 0.5):
            self.without_galaxies.append(event)
        shift = smoothing.sharpening(samples, blur.bandwidth)
        return Part(self._values(blur, edges, masses, shares), kernel.anchor, blur.step, shift)

    def _values(self, blur: Blur, edges: Array, masses: Array, shares: Array) -> Array:
        """(anchor, node, layer) from (weighting, anchor, edge) masses, (anchor, limit) shares."""
        hosts = self._hosts

        def values(layer: Layer) -> Array:
            if layer.is_catalogue:
                return masses[layer.weighting] @ self._onto_nodes(blur, edges, layer.weighting)
            return shares @ blur.smooth(lambda z: layer.absent(hosts, z), hosts.z_range)

        return np.stack([values(layer) for layer in self.layers], axis=-1, dtype=np.float32)


def _span(events: Events, farthest: float) -> tuple[float, float]:
    distance = min(samples["luminosity_distance"].min() for samples in events.values())
    nearest = min(distance * _LOWEST_H0 / SPEED_OF_LIGHT, farthest / 100)
    return max(nearest, NEAREST), farthest * math.exp(_MARGIN)
