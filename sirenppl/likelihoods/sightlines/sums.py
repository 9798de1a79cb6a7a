"""Z_i and beta as sums along lines of sight."""

import math
from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from sirenppl.cosmology import DistanceLadder, Fiducial
from sirenppl.data.columns import Array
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


class SightlineSums:
    """The sums for events that are given as one line for each layer of hosts.

    Attributes
    ----------
    log_rate
        ln of the rate per detector-frame time, on the ladder's rungs.
    in_catalogue
        Each event's probability that its host is in the catalogue.
    """

    def __init__(
        self,
        name: str,
        ladder: DistanceLadder,
        population: Population,
        layers: list[Layer],
        lines: Sequence[Sequence[Line]],
    ) -> None:
        """`lines` is indexed by event, then by layer."""
        self._name, self.ladder, self.layers = name, ladder, layers
        self._z_range = max(population.z_range[0], NEAREST), population.z_range[1]
        rate = population.rate.unbounded(pt.constant(ladder.z.clip(max=self._z_range[1] * 1.03)))
        self.log_rate = pt.log(pt.maximum(rate, 1e-300)) - np.log1p(ladder.z)
        self.is_valid = ladder.is_valid & pt.all(rate >= 0)
        self._lines, log_sums, coefficients = [], [], []
        for k, layer in enumerate(layers):
            self.is_valid &= layer.coefficient >= 0
            self._lines.append(Lines(f"{name}_{k}", [event[k] for event in lines], ladder))
            if len(self._lines[-1]):
                density = self.log_rate + (0 if layer.is_catalogue else ladder.log_volumes)
                log_sums.append(self._lines[-1].log_sums(ladder.log_distances, density))
                coefficients.append((layer.coefficient, layer.is_catalogue))
        if not log_sums:
            return
        scale = disconnected_grad(pt.stack(log_sums).max(axis=0))
        parts = [
            c * pt.exp(sums - scale) for sums, (c, _) in zip(log_sums, coefficients, strict=True)
        ]
        self.log_evidence = pt.log(sum(parts)) + scale
        catalogued = [part for part, (_, is_own) in zip(parts, coefficients, strict=True) if is_own]
        self.in_catalogue = sum(catalogued, pt.zeros(len(lines))) / sum(parts)

    def unreachable(self) -> Array:
        """The events that have no host at their distance, in any cosmology of the prior."""
        fiducial = Fiducial.of()
        usual = np.log(fiducial.distance(self.ladder.z) / fiducial.h)
        if self._can_reach(usual, usual).all():
            return np.empty(0, int)
        nearest, farthest = prior_distances(self.ladder)
        return np.flatnonzero(~self._can_reach(nearest - _PRIOR_MARGIN, farthest + _PRIOR_MARGIN))

    def log_uniform_selection(self, selection: Selection) -> Tensor:
        """ln beta for hosts that are uniform in volume."""
        uniform = Reduction(None, layers_of(None, self.ladder), self._z_range, selection.width)
        return self.log_selection(selection, uniform, [uniform.whole_sky()])[0]

    def log_selection(
        self, selection: Selection, reduction: Reduction, regions: Sequence[Region]
    ) -> Tensor:
        """ln beta over each region."""
        ladder, (low, high) = self.ladder, self._z_range
        step = min(selection.width / _NODES_PER_WIDTH, _WIDEST_STEP)
        nodes = np.geomspace(low, high, math.ceil(math.log(high / low) / step) + 1)
        matrices = [
            _at_nodes(k, nodes, step, reduction, regions) for k in range(len(reduction.layers))
        ]
        filled = np.flatnonzero(np.any([matrix.any(axis=0) for matrix, _ in matrices], axis=0))
        used = slice(filled[0], filled[-1] + 1)
        nodes = nodes[used]
        found = selection.probability(nodes, pt.exp(ladder.log_distance(nodes)))
        found = found * pt.exp(ladder.at(self.log_rate, nodes))
        volumes = pt.exp(ladder.at(ladder.log_volumes, nodes)) / nodes**2
        beta = 0.0
        for k, (layer, (matrix, row)) in enumerate(zip(reduction.layers, matrices, strict=True)):
            name, shape = f"{self._name}_{k}_selection", (None, len(matrix))
            shared = pytensor.shared(matrix[:, used].T.copy(), name, shape=shape)
            sums = (found if layer.is_catalogue else found * volumes) @ shared
            beta = beta + layer.coefficient * sums[row]
        return pt.log(beta)

    def _can_reach(self, nearest: Array, farthest: Array) -> Array:
        return np.any([lines.can_reach(nearest, farthest) for lines in self._lines], axis=0)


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
    k: int, nodes: Array, step: float, reduction: Reduction, regions: Sequence[Region]
) -> tuple[Array, Array | slice]:
    """A layer's weights as a (row, node) matrix, and each region's row."""
    if reduction.layers[k].is_catalogue:
        own = reduction.layers[k].weighting
        rows = [spread_onto(nodes, region.z[own], region.weights[own]) for region in regions]
        return np.array(rows), slice(None)
    z, sizes, density = reduction.spread(k, step)
    shares, row = np.unique([region.shares for region in regions], axis=0, return_inverse=True)
    return np.array([spread_onto(nodes, z, sizes * z**2 * d) for d in shares @ density]), row
