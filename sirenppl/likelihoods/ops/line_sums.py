"""Sums of an event's distance likelihood over points along its line of sight.

A point is a row of (fractional rung of the distance ladder, ln weight, start of its profile, line).
A profile is ln(likelihood) against ln(distance), as the coefficients of a quadratic B-spline, and
goes on in a straight line beyond its ends. A line is a row of (first point, end of its points,
origin, nodes per unit and number of nodes of its profiles, near and far end of the window in
which they are large). `define_log_sums` says what is computed.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.graph import Apply
from pytensor.graph.replace import _vectorize_node
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops import line_kernels as kernels
from sirenppl.likelihoods.ops.fused import Pullback, SegmentSums, version_of
from sirenppl.likelihoods.ops.line_batches import LineSumsByDraw
from sirenppl.likelihoods.ops.line_kernels import (
    EMPTY,
    END,
    FIRST,
    LINE,
    LOG_WEIGHT,
    NODES,
    ORIGIN,
    PROFILE,
    RUNG,
    SCALE,
)
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.tables import interpolate


def define_log_sums(
    points: Tensor, lines: Tensor, profiles: Tensor, log_distance: Tensor, log_density: Tensor
) -> Tensor:
    """ln of each line's sum of weight x density x likelihood, as a plain graph."""
    line = points[:, LINE].astype("int64")
    place = (interpolate(log_distance, points[:, RUNG]) - lines[line, ORIGIN]) * lines[line, SCALE]
    inner = pt.clip(place, 1.0, lines[line, NODES] - 2)
    node = pt.floor(points[:, PROFILE] + inner + 0.5).astype("int64")
    offset = points[:, PROFILE] + inner - node
    rise = (profiles[node + 1] - profiles[node - 1]) / 2
    bend = profiles[node + 1] + profiles[node - 1] - 2 * profiles[node]
    terms = profiles[node] + offset * rise + (offset**2 + 0.25) / 2 * bend
    terms += (rise + offset * bend) * (place - inner)
    terms += points[:, LOG_WEIGHT] + interpolate(log_density, points[:, RUNG])
    # Sorting by line, and then by term, puts each line's largest last. It scales the sum.
    fixed = disconnected_grad(terms)
    ranked = fixed[pt.argsort(line + pt.arctan(fixed / 1e3) / 4)]
    scale = ranked[pt.maximum(lines[:, END] - 1, 0).astype("int64")]
    sums = pt.zeros_like(scale)[line].inc(pt.exp(terms - scale[line]))
    is_empty = pt.eq(lines[:, END], lines[:, FIRST])
    return pt.where(is_empty, EMPTY, scale + pt.log(sums + is_empty))


class _Pullback(Pullback):
    data_count = 3

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        outputs[0][0], outputs[1][0] = kernels.pull_back(*map(np.ascontiguousarray, inputs))


class LineSums(SegmentSums):
    """`define_log_sums` of its inputs."""

    data_count, gradient = 3, _Pullback

    def define(self, *inputs: Tensor) -> list[Tensor]:
        return [pt.specify_shape(define_log_sums(*inputs), self.segments)]

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        outputs[0][0] = kernels.log_sums(*map(np.ascontiguousarray, inputs))


_Pullback.forward = LineSums


@_vectorize_node.register(LineSums)
def _by_draw(op: LineSums, node: Apply, *inputs: Tensor) -> list[Tensor]:
    if all(table.ndim == 1 for table in inputs[3:]):
        return [op(*inputs)]
    return [pt.specify_shape(LineSumsByDraw()(*inputs), (None, op.segments))]


@register_funcify_default_op_cache_key(LineSums)
def _numba_sums(op: LineSums, **_: Any) -> tuple[Any, int]:
    return kernels.log_sums, version_of(kernels)


@register_funcify_default_op_cache_key(_Pullback)
def _numba_pullback(op: _Pullback, **_: Any) -> tuple[Any, int]:
    return kernels.pull_back, version_of(kernels)
