"""Batches of positions, through an interpreted graph around the fused loops."""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph

from sirenppl.data.columns import Array
from sirenppl.inference.backends.program import Program
from sirenppl.numerics.evaluation import Interpreted, interpret
from sirenppl.numerics.parameters import Tensor

_BATCH = 128


def batched(program: Program) -> Interpreted:
    """A function from rows of positions to each output's rows."""
    function = program.compile(_by_row)

    def evaluate(rows: Array) -> list[Array]:
        data, chunks = program.data(), np.array_split(rows, -(-len(rows) // _BATCH))
        parts = zip(*(function(chunk, *data) for chunk in chunks), strict=True)
        return [np.ascontiguousarray(np.concatenate(part)) for part in parts]

    return evaluate


def _by_row(inputs: list[Tensor], outputs: list[Tensor]) -> Interpreted:
    batch, ranks = (
        pt.matrix(dtype="float64", shape=(None, *inputs[0].type.shape)),
        [v.ndim for v in outputs],
    )
    function = interpret([batch, *inputs[1:]], vectorize_graph(outputs, {inputs[0]: batch}))

    def evaluate(rows: Array, *data: Array) -> list[Array]:
        found = zip(function(rows, *data), ranks, strict=True)
        return [np.broadcast_to(v, (len(rows), *v.shape[v.ndim - rank :])) for v, rank in found]

    return evaluate
