"""Z_i and beta as sums along lines of sight."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from sirenppl.cosmology import DistanceLadder
from sirenppl.data.columns import Array
from sirenppl.fiducial import Fiducial
from sirenppl.hosts.cells import NEAREST, spread_onto
from sirenppl.likelihoods.layers import Layer, layers_of
from sirenppl.likelihoods.sightlines.lines import Line, Lines
from sirenppl.likelihoods.sightlines.reduction import Reduction, Region
from sirenppl.numerics.parameters import Tensor
from sirenppl.population import Population
from sirenppl.selection import Selection

_NODES_PER_WIDTH = 4
_WIDEST_STEP = 0.025
_PRIOR_DRAWS = 200
_PRIOR_MARGIN = 0.1


class Part(NamedTuple):
    """A layer that has points."""

    layer: Layer
    lines: Lines
    log_density: Tensor


class SightlineSums:
    """The sums for events that are given as one line for each layer of hosts.

    Attributes
    ----------
    log_rate
        ln of the rate per detector-frame time, on the ladder's rungs.
    in_catalogue
        Each event's probability that its host is in the catalogue.
    detection
        ln(distance) of the nodes of beta; their detected rate, for each relative range of the
        detector in turn; and the sum of the events' ln beta.
    """

    detection: tuple[Tensor, Tensor, Tensor] | None = None

    def __init__(
        self,
        name: str,
        ladder: DistanceLadder,
        population: Population,
        layers: list[Layer],
        lines: Sequence[Sequence[Line]],
        mass_slope: float = 0.0,
    ) -> None:
        """`lines` is indexed by event, then by layer. `mass_slope` is `GivenDistance`'s."""
        self._name, self.ladder, self.layers = name, ladder, layers
        self._z_range = max(population.z_range[0], NEAREST), population.z_range[1]
        rate = population.rate.unbounded(pt.constant(ladder.z.clip(max=self._z_range[1] * 1.03)))
        self.log_rate = pt.log(pt.maximum(rate, 1e-300)) + (mass_slope - 1) * np.log1p(ladder.z)
        self.is_valid = ladder.is_valid & pt.all(rate >= 0)
        self.parts = []
        for k, layer in enumerate(layers):
            self.is_valid &= layer.coefficient >= 0
            if len(own := Lines(f"{name}_{k}", [event[k] for event in lines], ladder)):
                density = self.log_rate + (0 if layer.is_catalogue else ladder.log_volumes)
                self.parts.append(Part(layer, own, density))
        self._events = len(lines)
        if not self.parts:
            return
        logs = pt.stack([p.lines.log_sums(ladder.log_distances, p.log_density) for p in self.parts])
        scale = disconnected_grad(logs.max(axis=0))
        sums = [p.layer.coefficient * pt.exp(logs[k] - scale) for k, p in enumerate(self.parts)]
        self.log_evidence = pt.log(sum(sums)) + scale
        catalogued = [own for own, p in zip(sums, self.parts, strict=True) if p.layer.is_catalogue]
        self.in_catalogue = sum(catalogued, pt.zeros(len(lines))) / sum(sums)

    def unreachable(self) -> Array:
        """The events that have no host at their distance, in any cosmology of the prior."""
        fiducial = Fiducial.of()
        usual = np.log(fiducial.distance(self.ladder.z) / fiducial.h)
        if self._can_reach(usual, usual).all():
            return np.empty(0, int)
        nearest, farthest = prior_distances(self.ladder)
        return np.flatnonzero(~self._can_reach(nearest - _PRIOR_MARGIN, farthest + _PRIOR_MARGIN))

    def log_uniform_selection(self, selection: Selection, ranges: Sequence[float]) -> Tensor:
        """Each event's ln beta for uniform hosts, given the detector's relative range for it."""
        uniform = Reduction(None, layers_of(None, self.ladder), self._z_range, selection)
        distinct, index = np.unique(ranges, return_inverse=True)
        regions = [Region(np.ones(1), np.empty(0), np.empty(0), value) for value in distinct]
        return self.log_selection(selection, uniform, [[region] for region in regions], index)

    def log_selection(
        self,
        selection: Selection,
        reduction: Reduction,
        groups: Sequence[Sequence[Region]],
        index: Array,
    ) -> Tensor:
        """Each event's ln beta, which is summed over the group of regions that `index` picks."""
        ladder, (low, high) = self.ladder, self._z_range
        step = min(selection.width / _NODES_PER_WIDTH, _WIDEST_STEP)
        nodes = np.geomspace(low, high, math.ceil(math.log(high / low) / step) + 1)
        ranges = np.unique([region.relative_range for group in groups for region in group])
        matrices = [
            _at_nodes(k, nodes, step, reduction, groups, ranges)
            for k in range(len(reduction.layers))
        ]
        filled = np.flatnonzero(np.any([m.any(axis=(0, 1)) for m, _ in matrices], axis=0))
        if not filled.size:
            raise ValueError("No host lies within z_range and the selection's footprint.")
        used = slice(filled[0], filled[-1] + 1)
        log_distance = ladder.log_distance(nodes[used])
        z = np.tile(nodes[used], len(ranges))
        distance = pt.exp(ladder.log_distance(z)) / np.repeat(ranges, len(z) // len(ranges))
        found = selection.probability(z, distance) * pt.exp(ladder.at(self.log_rate, z))
        volumes = pt.exp(ladder.at(ladder.log_volumes, z)) / z**2
        beta: Tensor = 0.0
        for k, (layer, (matrix, row)) in enumerate(zip(reduction.layers, matrices, strict=True)):
            columns = matrix[..., used].reshape(len(matrix), -1).T.copy()
            name = f"{self._name}_{k}_selection"
            shared = pytensor.shared(columns, name, shape=(None, len(matrix)))
            sums = (found if layer.is_catalogue else found * volumes) @ shared
            beta = beta + layer.coefficient * sums[row]
        log_beta = pt.log(beta[index])
        self.detection = log_distance, found, log_beta.sum()
        return log_beta

    def _can_reach(self, nearest: Array, farthest: Array) -> Array:
        reached = [part.lines.can_reach(nearest, farthest) for part in self.parts]
        return np.any([np.zeros(self._events, bool), *reached], axis=0)


def prior_distances(ladder: DistanceLadder) -> tuple[Array, Array]:
    """The least and the greatest ln(distance) of each rung, among draws from the prior."""
    try:
        seeded = {"random_seed": 0, "mode": "FAST_COMPILE"}
        with np.errstate(all="ignore"):
            draws, valid = pm.draw([ladder.log_distances, ladder.is_valid], _PRIOR_DRAWS, **seeded)
    except NotImplementedError:  # An improper prior.
        return np.log(ladder.z) - 100, np.log(ladder.z) + 100
    draws = draws[valid] if valid.any() else draws
    return draws.min(axis=0), draws.max(axis=0)


def _at_nodes(
    k: int,
    nodes: Array,
    step: float,
    reduction: Reduction,
    groups: Sequence[Sequence[Region]],
    ranges: Array,
) -> tuple[Array, Array | slice]:
    """A layer's weights as a (row, relative range, node) array, and each group's row."""
    layer = reduction.layers[k]
    places = [
        (row, np.searchsorted(ranges, region.relative_range), region)
        for row, group in enumerate(groups)
        for region in group
    ]
    if layer.is_catalogue:
        matrix = np.zeros((len(groups), len(ranges), len(nodes)))
        for row, level, region in places:
            own = layer.weighting
            matrix[row, level] += spread_onto(nodes, region.z[own], region.weights[own])
        return matrix, slice(None)
    z, sizes, density = reduction.spread(k, step)
    shares = np.zeros((len(groups), len(ranges), len(density)))
    for row, level, region in places:
        shares[row, level] += region.shares
    shares, rows = np.unique(shares, axis=0, return_inverse=True)
    by_limit = np.array([spread_onto(nodes, z, sizes * z**2 * d) for d in density])
    return shares @ by_limit, rows
