"""The density of hosts along the directions of posterior samples, for fits with masses.

A sample sees the hosts through the kernels of `smoothing`. That equals a sum, over the galaxies, of
the samples' smoothed density, in which each sample keeps the source masses of its own distance.
"""

import math
from collections.abc import Callable, Mapping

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
from sirenppl.hosts.weighting import gaussian_moments
from sirenppl.likelihoods import smoothing
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.layers import Layer, layers_of, whole_sky_areas
from sirenppl.likelihoods.ops.weighted_kernels import DISTANCE, HOST_SCALE, HOST_START
from sirenppl.likelihoods.ops.weighted_sums import NO_HOSTS, Factors
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.tables import interpolate

_SELECTION_BANDWIDTH = 0.04
_SMALLEST_BANDWIDTH = 0.004
# Tables reach down to the redshift of the nearest sample at this H0, and are level below.
_LOWEST_H0 = 2.0
_MARGIN = 0.6


class Blur:
    """Smooths in ln z onto even nodes, which span `span` in steps of a third of a bandwidth."""

    def __init__(self, span: tuple[float, float], bandwidth: float) -> None:
        self.step = bandwidth / 3
        self.nodes = np.arange(math.log(span[0]), math.log(span[1]) + 2 * self.step, self.step)
        # Sharing between a cell's edges, and interpolating between nodes, each smooth a little.
        self._width = math.sqrt(bandwidth**2 - self.step**2 / 3)

    def matrix(self, z: Array, sizes: Array) -> sparse.csr_array:
        """From integrals of a function of redshift, times `sizes`, at `z`, to its node values."""
        return smoothing.gaussians(np.log(z), self.nodes, self._width) * (sizes / z)[:, None]

    def smooth(self, function: Callable[[Array], Array], breaks: tuple[float, ...]) -> Array:
        low, high = np.exp(self.nodes[[0, -1]])
        z, sizes = even_rule(cell_edges(self.step, low, high, breaks))
        matrix = self.matrix(z, sizes)
        return function(z) @ matrix / (matrix.sum(axis=0) + 1e-300)


class HostTable:
    """Stretches of a (place, layer) table, and each sample's start and scale in it."""

    def __init__(
        self,
        name: str,
        span: tuple[float, float],
        parts: list[tuple[Array, Array, float]],
    ) -> None:
        """Each event gives its (anchor, node, layer) values, its samples' anchors and its step."""
        self._span, self.stretches, start = span, [], 0
        for values, anchor, step in parts:
            starts = start + anchor * values.shape[1]
            self.stretches.append(np.column_stack([starts, np.full(len(anchor), 1 / step)]))
            start += values.shape[0] * values.shape[1]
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
        blur = Blur(span, smoothing.counterpart_bandwidth(samples, sigma / z))
        edges = cell_edges(blur.step, *span)
        masses = masses_at_edges(gaussian_moments(z, sigma, 1, edges))
        values = masses @ blur.matrix(edges, np.ones(len(edges)))
        anchor = np.zeros(len(samples["prior"]), int)
        parts.append((values.astype(np.float32)[None, :, None], anchor, blur.step))
    return HostTable(name, span, parts)


class CatalogueTable(HostTable):
    """The hosts of a catalogue.

    Attributes
    ----------
    without_galaxies
        The events whose directions are surveyed and hold no galaxy.
    """

    def __init__(self, name: str, events: Events, hosts: Hosts, ladder: DistanceLadder) -> None:
        self._hosts, self._ladder, self.layers = hosts, ladder, layers_of(hosts, ladder)
        self._span = span = _span(events, hosts.z_range[1])
        self._blur = Blur(span, _SELECTION_BANDWIDTH)
        edges = hosts.edges(self._blur.step)
        moments = hosts.total_moments(edges)
        self._totals, areas = moments[..., 0].sum(axis=1), whole_sky_areas(hosts)
        average = self._values(self._blur, edges, masses_at_edges(moments)[:, None], areas[None])
        self._average = average[0].T.astype(float) / areas.sum()
        self.without_galaxies: list[str] = []
        super().__init__(name, span, each_event(self._event, events))

    def along(self, z: Tensor) -> tuple[Tensor, Tensor]:
        ladder, place = self._ladder, self._place(z)
        log_ratios = np.log(self._hosts.fiducial.volume(ladder.z)) - ladder.log_volumes
        crowding = pt.exp(ladder.at(log_ratios, pt.maximum(z, ladder.z[0])))
        factors = [
            layer.coefficient * (crowding if layer.is_catalogue else pt.ones_like(z))
            for layer in self.layers
        ]
        average = sum(
            factor * interpolate(values, place / self._blur.step)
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
        first = next(
            s[:, 0].min() for s in self.stretches if s[:, 0].max() >= points[0, HOST_START]
        )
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
        return smoothing.sky_kernel(samples), Blur(self._span, bandwidth)

    def _onto_nodes(self, blur: Blur, edges: Array, weighting: int) -> sparse.csr_array:
        return blur.matrix(
            edges, 1 / (self._hosts.fiducial.volume(edges) * self._totals[weighting])
        )

    def _event(self, event: str, samples: Columns) -> tuple[Array, Array, float]:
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
        return self._values(blur, edges, masses, shares), kernel.anchor, blur.step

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
