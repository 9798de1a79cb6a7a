"""Operations that a plain graph defines, and that Numba runs as fused loops."""

import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import disconnected_type, pullback
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter

from sirenppl.likelihoods.ops import loops
from sirenppl.numerics.parameters import Tensor


class FusedOp(Op):
    """An op that equals the graph which `define` builds. JAX compiles that graph.

    Its first `data_count` inputs are data, which have no gradient. The others are tables.
    """

    __props__ = ("segments",)
    data_count: int

    def __init__(self, segments: int) -> None:
        self.segments = segments

    def define(self, *inputs: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k >= self.data_count] * len(node.outputs) for k in range(len(node.inputs))]

    def _on_copies(self, inputs: Any) -> tuple[list[Tensor], list[Tensor]]:
        """The definition and its tables: copies, so that no gradient flows between them."""
        tables = [table.copy() for table in inputs[self.data_count :]]
        return self.define(*inputs[: self.data_count], *tables), tables

    def _without_data(self, gradients: list[Tensor]) -> list[Any]:
        return [*(disconnected_type() for _ in range(self.data_count)), *gradients]


class SegmentSums(FusedOp):
    """A fused op with one value for each segment."""

    gradient: type["Pullback"]

    def make_node(self, *inputs: Tensor) -> Apply:
        tensors = [pt.as_tensor(value) for value in inputs]
        return Apply(self, tensors, [pt.vector(shape=(self.segments,), dtype="float64")])

    def infer_shape(self, *_: Any) -> list[tuple[int]]:
        return [(self.segments,)]

    def pullback(self, inputs: list[Tensor], outputs: Any, cotangents: Any) -> list[Any]:
        return self._without_data(self.gradient(self.segments)(*inputs, *cotangents))


class Pullback(FusedOp):
    """The gradient of the op `forward`. Its last input is the cotangent of the sums."""

    forward: type[SegmentSums]

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, list(inputs), [table.type() for table in inputs[self.data_count : -1]])

    def define(self, *inputs: Tensor) -> list[Tensor]:
        (sums,), tables = self.forward(self.segments)._on_copies(inputs[:-1])
        return pullback(sums, tables, inputs[-1], disconnected_inputs="ignore")

    def pullback(self, inputs: list[Tensor], outputs: Any, cotangents: Any) -> list[Any]:
        gradients, tables = self._on_copies(inputs)
        used = [k for k, value in enumerate(cotangents) if value.type != disconnected_type]
        outer = [gradients[k] for k in used], tables, [cotangents[k] for k in used]
        return self._without_data(pullback(*outer, disconnected_inputs="ignore"))


def version_of(kernels: ModuleType) -> int:
    """Part of the key under which compiled code is cached, so that no upgrade runs stale loops."""
    sources = (Path(str(module.__file__)).read_bytes() for module in (kernels, loops))
    return zlib.crc32(b"".join(sources))


@node_rewriter([FusedOp])
def _use_definition(fgraph: Any, node: Apply) -> list[Tensor]:
    return node.op.define(*node.inputs)


optdb.register("sirenppl_definition", dfs_rewriter(_use_definition), "jax", position=-1)
