"""`LineSums` at many draws at once, for interpreted graphs."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops.line_kernels import SCALE, log_sums_by_draw
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.threads import cores, in_threads

_SHIFTS_PER_NODE = 3
_WORTH_THREADS = 5000
_STENCIL = np.arange(-1, 3)
# Row k holds the coefficients of t**k in the four cubic Lagrange weights.
_CUBIC = np.linalg.inv(np.vander(_STENCIL, increasing=True))


class LineSumsByDraw(Op):
    """`LineSums` of tables that have one row per draw.

    Where H0 alone varies, the draws differ by a shift in ln(distance). The sums are then
    tabulated against that shift, as far as they are asked for, and interpolated.
    """

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, list(inputs), [pt.dmatrix()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Any]]) -> None:
        *data, log_distance, log_density = inputs
        shifts = _shifts(log_distance) if log_density.ndim == 1 < len(log_distance) else None
        if shifts is not None:
            table = getattr(node.tag, "table", None)
            if table is None or not table.holds_for(data, log_distance[0], log_density):
                table = node.tag.table = _ShiftTable(data, log_distance[0], log_density)
            outputs[0][0] = table.at(shifts)
        else:
            outputs[0][0] = _exact(data, log_distance, log_density)


class _ShiftTable:
    def __init__(self, data: list[Array], log_distance: Array, log_density: Array) -> None:
        self._data, self._log_density = data, log_density.copy()
        self._shape = log_distance - log_distance[0]
        self._step = 1 / (_SHIFTS_PER_NODE * data[1][:, SCALE].max())
        self._rows: dict[int, Array] = {}

    def holds_for(self, data: list[Array], log_distance: Array, log_density: Array) -> bool:
        return (
            all(new is old for new, old in zip(data, self._data, strict=True))
            and np.array_equal(log_density, self._log_density)
            and _shifts(np.array([log_distance, self._shape])) is not None
        )

    def at(self, shifts: Array) -> Array:
        cell, part = np.divmod(shifts / self._step, 1)
        nodes, stencil = np.unique(cell.astype(int)[:, None] + _STENCIL, return_inverse=True)
        if new := [node for node in nodes.tolist() if node not in self._rows]:
            log_distance = self._shape + self._step * np.array(new)[:, None]
            self._rows |= zip(new, _exact(self._data, log_distance, self._log_density), strict=True)
        near = np.array([self._rows[node] for node in nodes.tolist()])[stencil]
        weights = np.vander(part, 4, increasing=True) @ _CUBIC
        # Differences, so that a huge constant such as `EMPTY` stays exact.
        return near[:, 1] + np.einsum("dk,dkl->dl", weights, near - near[:, 1:2])


def _shifts(log_distance: Array) -> Array | None:
    """Each row's first value, if the rows differ only by constants."""
    differences = log_distance - log_distance[0]
    return log_distance[:, 0] if np.ptp(differences, axis=1).max() < 1e-11 else None


def _exact(data: list[Array], log_distance: Array, log_density: Array) -> Array:
    (points, lines, profiles), tables = data, np.broadcast_arrays(log_distance, log_density)
    tables = tuple(np.array(table, order="C") for table in tables)

    def work(part: Array) -> Array:
        return log_sums_by_draw(points, part, profiles, *tables)

    if len(lines) * len(tables[0]) < _WORTH_THREADS:
        return work(lines)
    return np.hstack(list(in_threads(work, np.array_split(lines, cores.get()))))
