"""Posterior samples and injections, laid out as points for `WeightedSums`."""

import math
from collections.abc import Sequence

import numpy as np
import pytensor
from pytensor.graph.traversal import ancestors

from sirenppl.data.columns import Array, Columns
from sirenppl.likelihoods.ops.weighted_kernels import SEGMENT, WEIGHT
from sirenppl.likelihoods.ops.weighted_sums import Factors, WeightedSums
from sirenppl.numerics.parameters import Tensor

_DISTANCE_STEP = 0.02
_ROOM_PER_INFLUENCE, _LEAST_ROOM = 64, 8192


class PointSet:
    """Points in order of segment. A sampler may swap a weighted subset into `shared`.

    `influence` is how much ln L changes with ln of one segment's sum.
    """

    def __init__(self, name: str, points: Array, segments: int, influence: float) -> None:
        self.name, self.points, self.segments, self.influence = name, points, segments, influence
        self.shared = pytensor.shared(points, name, borrow=True)

    def sums(self, factors: Factors) -> Tensor:
        return WeightedSums(self.segments)(self.shared, *factors)

    def sums_in(self, graphs: Sequence[Tensor]) -> Tensor:
        """This set's sums within `graphs`, which may be transformed copies of the originals."""
        return next(
            value
            for value in ancestors(graphs)
            if value.owner
            and isinstance(value.owner.op, WeightedSums)
            and value.owner.inputs[0].name == self.name
        )

    def by_segment(self) -> list[Array]:
        starts = np.searchsorted(self.points[:, SEGMENT], np.arange(1, self.segments))
        return np.split(self.points, starts)

    def padded(self, subset: Array) -> Array:
        """With rows of no weight added, up to a length that a fit's subsets mostly share."""
        wanted = _ROOM_PER_INFLUENCE * self.segments * abs(self.influence) + _LEAST_ROOM
        length = wanted * 2 ** max(math.ceil(math.log2(max(len(subset), 1) / wanted)), 0)
        rows = np.resize(subset, (min(int(length), len(self.points)), subset.shape[1]))
        rows[len(subset) :, WEIGHT] = 0
        return rows

    def squared(self, name: str) -> "PointSet":
        points = self.points.copy()
        points[:, WEIGHT] **= 2
        return PointSet(name, points, self.segments, influence=1.0)


def distance_grid(tables: Sequence[Columns]) -> Array:
    """Evenly spaced values of ln(distance / Mpc) that cover the tables."""
    nearest = min(table["luminosity_distance"].min() for table in tables)
    farthest = max(table["luminosity_distance"].max() for table in tables)
    # Whole numbers, so that like data sets share a grid, and so their compiled code.
    first, last = math.floor(math.log(nearest)), math.ceil(math.log(farthest))
    return first + _DISTANCE_STEP * np.arange(math.ceil((last - first) / _DISTANCE_STEP) + 2)


def lay_out(
    tables: Sequence[Columns],
    keep: Sequence[Array],
    log_distance: Array,
    stretches: Sequence[Array] = (),
) -> tuple[Array, Array]:
    """The kept rows as points, and ln of the scale taken out of each table's weights.

    `stretches` holds each row's start and scale in a table of hosts.
    """
    points = np.empty((sum(rows.sum() for rows in keep), 7 if stretches else 5))
    log_scale, filled = np.zeros(len(tables)), 0
    for segment, (table, rows) in enumerate(zip(tables, keep, strict=True)):
        log_m1, log_d = np.log(table["mass_1"][rows]), np.log(table["luminosity_distance"][rows])
        log_m2 = np.log(table["mass_2"][rows]) if "mass_2" in table else np.zeros_like(log_m1)
        # The population's tables are densities in ln m1, ln m2 and ln D, with D**3 taken out.
        log_weight = 2 * log_d - log_m1 - log_m2 - np.log(table["prior"][rows])
        log_scale[segment] = log_weight.max() if rows.any() else 0.0
        position = (log_d - log_distance[0]) / _DISTANCE_STEP
        weight = np.exp(log_weight - log_scale[segment])
        block = np.column_stack([np.full_like(weight, segment), position, log_m1, log_m2, weight])
        if stretches:
            block = np.hstack([block, stretches[segment][rows]])
        points[filled : filled + len(block)] = block
        filled += len(block)
    return points, log_scale
