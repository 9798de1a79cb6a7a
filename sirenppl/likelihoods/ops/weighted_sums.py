"""The one primitive that touches every sample: interpolate, multiply, and sum by segment.

A point is a row of (segment, position in the distance tables, ln m1, ln m2, weight), with
detector-frame masses. With a galaxy catalogue it also has the start and the scale of its own
stretch of `Factors.hosts`. `define_sums` says what is computed.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops import weighted_kernels as kernels
from sirenppl.likelihoods.ops.fused import Pullback, SegmentSums, version_of
from sirenppl.likelihoods.ops.weighted_kernels import (
    DISTANCE,
    HOST_SCALE,
    HOST_START,
    PRIMARY,
    SECONDARY,
    SEGMENT,
    WEIGHT,
)
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.tables import Table, interpolate

NO_HOSTS = np.zeros((1, 0), np.float32)


class Factors(NamedTuple):
    """The tables that give a point its weight: tensors, or arrays with one row per draw."""

    hosts: Any
    """The (place, layer) density of hosts. It is data, the same for all draws."""
    shift: Any
    density: Any
    primary: Any
    """(row, cell). It has several rows if it depends on the redshift or on the secondary."""
    secondary: Any
    axes: Any
    """Origin and step in ln m of `primary`, then of `secondary`."""
    layers: Any
    """For each distance, its place along a stretch of `hosts`, then a factor on each layer."""
    row_by_distance: Any
    row_by_secondary: Any
    """Their sum is the fractional row of `primary`. One that does not apply is a single 0."""

    def squared(self) -> "Factors":
        """For points without hosts."""
        return self._replace(
            density=self.density**2, primary=self.primary**2, secondary=self.secondary**2
        )

    def rows(self, index: Any) -> "Factors":
        return Factors(self.hosts, *(np.ascontiguousarray(table[index]) for table in self[1:]))

    def sums(self, points: Array, segments: int) -> Array:
        """The (draw, segment) sums of the points' weights."""
        result = np.zeros((len(self.axes), segments))
        kernels.add_weights_by_draw(points, tuple(self), result)
        return result

    def weights(self, points: Array) -> Array:
        """The (draw, point) weights."""
        singles = points.copy()
        singles[:, SEGMENT] = np.arange(len(points))
        return self.sums(singles, len(points))


def define_sums(points: Tensor, factors: Factors, segments: int) -> Tensor:
    """The sum of the points' weights in each segment, as a plain graph."""
    distance = points[:, DISTANCE]
    shift = interpolate(factors.shift, distance)
    primary = Table(factors.primary, factors.axes[0], factors.axes[1])
    secondary = Table(factors.secondary, factors.axes[2], factors.axes[3])
    row = pt.constant(0.0)
    if factors.row_by_distance.type.shape != (1,):
        row += interpolate(factors.row_by_distance, distance)
    if factors.row_by_secondary.type.shape != (1,):
        row += secondary._replace(values=factors.row_by_secondary).at(points[:, SECONDARY] - shift)
    if isinstance(row, pt.TensorConstant):
        primary = primary._replace(values=factors.primary[0])
    weights = (
        points[:, WEIGHT]
        * interpolate(factors.density, distance)
        * primary.at(points[:, PRIMARY] - shift, row)
        * secondary.at(points[:, SECONDARY] - shift)
    )
    if count := factors.hosts.type.shape[1]:
        place = interpolate(factors.layers[:, 0], distance)
        place = points[:, HOST_START] + points[:, HOST_SCALE] * place
        weights *= sum(
            interpolate(factors.layers[:, k + 1], distance)
            * interpolate(factors.hosts[:, k].astype("float64"), place)
            for k in range(count)
        )
    if segments == 1:  # On a GPU, additions to one address would queue.
        return pt.sum(weights, keepdims=True)
    return pt.zeros(segments)[points[:, SEGMENT].astype("int64")].inc(weights)


class _Pullback(Pullback):
    data_count = 2

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        points, *tables, cotangent = map(np.ascontiguousarray, inputs)
        gradients = kernels.pull_back(points, tuple(tables), cotangent)
        for output, gradient in zip(outputs, gradients, strict=True):
            output[0] = gradient


class WeightedSums(SegmentSums):
    """`define_sums(points, Factors(*tables), segments)`."""

    data_count, gradient = 2, _Pullback

    def define(self, *inputs: Tensor) -> list[Tensor]:
        return [define_sums(inputs[0], Factors(*inputs[1:]), self.segments)]

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        points, *tables = inputs
        outputs[0][0] = Factors(*tables).rows(np.newaxis).sums(points, self.segments)[0]


_Pullback.forward = WeightedSums


@register_funcify_default_op_cache_key(WeightedSums)
def _numba_sums(op: WeightedSums, **_: Any) -> tuple[Any, int]:
    segments, add_weights = op.segments, kernels.add_weights

    @numba_njit
    def weighted_sums(*inputs: Array) -> Array:
        sums = np.zeros(segments)
        add_weights(inputs[0], inputs[1:], sums)
        return sums

    return weighted_sums, version_of(kernels)


@register_funcify_default_op_cache_key(_Pullback)
def _numba_pullback(op: _Pullback, **_: Any) -> tuple[Any, int]:
    pull_back = kernels.pull_back

    @numba_njit
    def weighted_sums_pullback(*inputs: Array) -> tuple[Array, ...]:
        return pull_back(inputs[0], inputs[1:-1], inputs[-1])

    return weighted_sums_pullback, version_of(kernels)
