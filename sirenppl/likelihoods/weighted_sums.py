"""The one primitive that touches every sample: interpolate, multiply, and sum by segment.

A point is a row of (segment, position in the distance tables, ln m1, ln m2, weight), with
detector-frame masses. `define_sums` says what is computed. JAX compiles that graph; Numba runs the
fused loops of `kernels.py` in its place.
"""

import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import disconnected_type, pullback
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from sirenppl.data.columns import Array
from sirenppl.likelihoods import kernels
from sirenppl.likelihoods.kernels import DISTANCE, PRIMARY, SECONDARY, SEGMENT, WEIGHT
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.tables import Table, interpolate

# Part of the key under which compiled code is cached, so that an upgrade never runs stale loops.
_KERNEL_VERSION = zlib.crc32(Path(kernels.__file__).read_bytes())


class Factors(NamedTuple):
    """The tables that give a point its weight: tensors, or arrays with one row per draw."""

    shift: Any
    density: Any
    primary: Any
    secondary: Any
    axes: Any
    """Origin and step in ln m of `primary`, then of `secondary`."""

    def squared(self) -> "Factors":
        return self._replace(
            density=self.density**2, primary=self.primary**2, secondary=self.secondary**2
        )

    def rows(self, index: Any) -> "Factors":
        return Factors(*(np.ascontiguousarray(table[index]) for table in self))

    def sums(self, points: Array, segments: int) -> Array:
        """The (draw, segment) sums of the points' weights."""
        result = np.zeros((len(self.axes), segments))
        kernels.add_weights_by_draw(points, *self, result)
        return result

    def weights(self, points: Array) -> Array:
        """The (draw, point) weights."""
        singles = points.copy()
        singles[:, SEGMENT] = np.arange(len(points))
        return self.sums(singles, len(points))


def define_sums(points: Tensor, factors: Factors, segments: int) -> Tensor:
    """The sum of the points' weights in each segment, as a plain graph."""
    shift = interpolate(factors.shift, points[:, DISTANCE])
    primary = Table(factors.primary, factors.axes[0], factors.axes[1])
    secondary = Table(factors.secondary, factors.axes[2], factors.axes[3])
    weights = (
        points[:, WEIGHT]
        * interpolate(factors.density, points[:, DISTANCE])
        * primary.at(points[:, PRIMARY] - shift)
        * secondary.at(points[:, SECONDARY] - shift)
    )
    return pt.zeros(segments)[points[:, SEGMENT].astype("int64")].inc(weights)


class _FusedOp(Op):
    """An op of (points, *tables) that equals the graph which `define` builds."""

    __props__ = ("segments",)

    def __init__(self, segments: int) -> None:
        self.segments = segments

    def define(self, points: Tensor, *tables: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index > 0] * len(node.outputs) for index in range(len(node.inputs))]


class WeightedSums(_FusedOp):
    """`define_sums(points, Factors(*tables), segments)`."""

    def make_node(self, *inputs: Tensor) -> Apply:
        output = pt.vector(shape=(self.segments,), dtype="float64")
        return Apply(self, [pt.as_tensor(value) for value in inputs], [output])

    def define(self, points: Tensor, *tables: Tensor) -> list[Tensor]:
        return [define_sums(points, Factors(*tables), self.segments)]

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        points, *tables = inputs
        outputs[0][0] = Factors(*tables).rows(np.newaxis).sums(points, self.segments)[0]

    def infer_shape(self, *_: Any) -> list[tuple[int]]:
        return [(self.segments,)]

    def pullback(self, inputs: list[Tensor], outputs: Any, cotangents: Any) -> list[Any]:
        return [disconnected_type(), *_Pullback(self.segments)(*inputs, *cotangents)]


class _Pullback(_FusedOp):
    """The gradient of `WeightedSums`. Its last input is the cotangent of the sums."""

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, list(inputs), [table.type() for table in inputs[1:-1]])

    def define(self, points: Tensor, *tables: Tensor) -> list[Tensor]:
        # Copies, so that the gradient does not flow on from one table into another.
        leaves = [table.copy() for table in tables[:-1]]
        return pullback(define_sums(points, Factors(*leaves), self.segments), leaves, tables[-1])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        for output, gradient in zip(outputs, kernels.pull_back(*inputs), strict=True):
            output[0] = gradient

    def pullback(self, inputs: list[Tensor], outputs: Any, cotangents: Any) -> list[Any]:
        leaves = [table.copy() for table in inputs[1:]]
        gradients = self.define(inputs[0], *leaves)
        used = [k for k, value in enumerate(cotangents) if value.type != disconnected_type]
        second = pullback([gradients[k] for k in used], leaves, [cotangents[k] for k in used])
        return [disconnected_type(), *second]


@register_funcify_default_op_cache_key(WeightedSums)
def _numba_sums(op: WeightedSums, **_: Any) -> tuple[Any, int]:
    segments, add_weights = op.segments, kernels.add_weights

    @numba_njit
    def weighted_sums(*inputs: Array) -> Array:
        sums = np.zeros(segments)
        add_weights(inputs[0], inputs[1], inputs[2], inputs[3], inputs[4], inputs[5], sums)
        return sums

    return weighted_sums, _KERNEL_VERSION


@register_funcify_default_op_cache_key(_Pullback)
def _numba_pullback(op: _Pullback, **_: Any) -> tuple[Any, int]:
    return kernels.pull_back, _KERNEL_VERSION


@node_rewriter([_FusedOp])
def _use_definition(fgraph: Any, node: Apply) -> list[Tensor]:
    return node.op.define(*node.inputs)


optdb.register("sirenppl_definition", dfs_rewriter(_use_definition), "jax", position=-1)
