"""Boxes that fill the unit cube, split until a log-density is nearly flat or sloping in each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from sirenppl.data.columns import Array

type LogDensity = Callable[[Array], Array]

# The bend allowed in a cell, by dimension. A looser one saves cells and costs rejected draws.
_TOLERANCE = {1: 0.05, 2: 0.4, 3: 1.0}
_UNREFINED_SHARE = 0.01
_FLOOR_SHARE = 0.02
_FEWEST_SPLITS = 64
# Rejection copes with an edge of the support, so cells on one may hold this many times more.
_EDGE_ALLOWANCE = 10.0
_STEEP = 10.0
_SMALLEST = 1e-13


class _Planes(NamedTuple):
    level: Array
    rise: Array
    """By axis, across the cell."""
    bend: Array
    """By axis, from the plane to the log-density at the cell's ends."""
    is_edge: Array
    """Whether the density is zero in a part of the cell, whose plane is then level."""


class Cells:
    """Each cell knows the log-density at its centre, and a third of its width along each axis.

    The tangent plane at the centre bounds a concave log-density from above. So it tells which
    cells could hold mass, however narrow a peak is, and it makes a proposal for rejection.
    """

    def __init__(self, log_density: LogDensity, counts: Array) -> None:
        self._log_density, self.evaluations = log_density, 0
        axes = [(np.arange(count) + 0.5) / count for count in counts]
        self.centres = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(counts))
        self.widths = np.ones_like(self.centres) / counts
        self.values = self._evaluate(self.centres)
        self._sides, self._planes = self._survey(self.centres, self.widths, self.values)

    @property
    def log_volumes(self) -> Array:
        return np.log(self.widths).sum(axis=1)

    def refine(self, most_evaluations: float) -> bool:
        """Split the cells that may hold most, until all that matter are fine; say if they are."""
        while self.evaluations < most_evaluations:
            level, rise, bend, is_edge = self._planes
            bound = self.log_volumes + level + np.sum(np.abs(rise) / 2 + bend.clip(0), axis=1)
            bound -= np.log(_EDGE_ALLOWANCE) * is_edge
            rough = is_edge | (np.abs(bend).sum(axis=1) > _TOLERANCE[self.centres.shape[1]])
            ranked = np.flatnonzero(rough & (self.widths.min(axis=1) > _SMALLEST))
            ranked = ranked[np.argsort(bound[ranked])]
            negligible = logsumexp(self.log_volumes + level) + np.log(_UNREFINED_SHARE)
            ranked = ranked[np.logaddexp.accumulate(bound[ranked]) > negligible]
            if not ranked.size:
                return True
            chosen = ranked[-max(_FEWEST_SPLITS, len(ranked) // 3) :]
            need = np.where(is_edge[chosen, None], self.widths[chosen], np.abs(bend[chosen]))
            self.split(chosen, need.argmax(axis=1))
        return False

    def split(self, cells: Array, axes: Array) -> None:
        """Cut each cell in three along its axis."""
        shift = np.eye(self.centres.shape[1])[axes] * self.widths[cells] / 3
        centres = np.concatenate([self.centres[cells] + k * shift for k in (-1, 0, 1)])
        widths = np.tile(self.widths[cells] - 2 * shift, (3, 1))
        before, after = self._sides[:, cells, axes]
        others = np.setdiff1d(np.arange(len(self.values)), cells)
        values = np.concatenate([before, self.values[cells], after])
        sides, planes = self._survey(centres, widths, values)
        self.values = np.append(self.values[others], values)
        self._sides = np.hstack([self._sides[:, others], sides])
        pairs = zip(self._planes, planes, strict=True)
        self._planes = _Planes(*(np.concatenate([old[others], new]) for old, new in pairs))
        self.centres = np.vstack([self.centres[others], centres])
        self.widths = np.vstack([self.widths[others], widths])

    def propose(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Points from the tangent planes, ln of their density, and their cells.

        Every cell has at least a low floor, so that mass which the grid has missed can be found.
        """
        level, rise, *_ = self._planes
        steep = np.abs(rise).clip(1e-9)
        log_mean = level + np.sum(steep / 2 + np.log(-np.expm1(-steep) / steep), axis=1)
        floor = logsumexp(log_mean + self.log_volumes) + np.log(_FLOOR_SHARE)
        level, log_mean = (np.where(log_mean < floor, floor, v) for v in (level, log_mean))
        steep[log_mean == floor] = 1e-9
        log_total = logsumexp(log_mean + self.log_volumes)
        cells = rng.choice(len(level), count, p=softmax(log_mean + self.log_volumes))
        steep = steep[cells]
        uphill = 0.5 + np.log1p(rng.random(steep.shape) * np.expm1(-steep)) / steep
        offsets = np.where(rise[cells] < 0, -uphill, uphill) * self.widths[cells]
        points = (self.centres[cells] + offsets).clip(1e-15, 1 - 1e-15)
        return points, level[cells] + np.sum(steep * uphill, axis=1) - log_total, cells

    def _survey(self, centres: Array, widths: Array, values: Array) -> tuple[Array, _Planes]:
        """The (side, cell, axis) values of new cells, and their planes."""
        thirds = widths[:, None] * np.eye(widths.shape[1]) / 3
        sides = self._evaluate(centres[:, None] + np.array([-thirds, thirds]))
        highest = np.maximum(values, sides.max(axis=(0, 2)))
        # A cell that seems empty may still reach into the support with one of its faces.
        empty = highest == -np.inf
        faces = centres[empty, None] + 1.499 * np.array([-thirds[empty], thirds[empty]])
        highest[empty] = self._evaluate(faces).max(axis=(0, 2))
        is_whole = (values > -np.inf) & (sides > -np.inf).all(axis=(0, 2))
        before, after = (
            np.where(is_whole[:, None], sides, 0) - np.where(is_whole, values, 0)[:, None]
        )
        rise, bend = 1.5 * (after - before), 9 / 8 * (before + after)

        # In a tail that falls faster than any parabola, a plane overshoots without limit. If the
        # density still rises past the cell, its value there is the better bound.
        cell, axis = np.nonzero(np.abs(rise) > _STEEP)
        past = centres[cell] + 2 * np.sign(rise[cell, axis, None]) * thirds[cell, axis]
        inside = ((past > 0) & (past < 1)).all(axis=1)
        cell, axis = cell[inside], axis[inside]
        gain = self._evaluate(past[inside]) - values[cell]
        limit = np.where(gain >= np.maximum(before, after)[cell, axis].clip(0), 2 * gain, np.inf)
        rise[cell, axis] = rise[cell, axis].clip(-limit, limit)
        is_edge = ~is_whole & (highest > -np.inf)
        return sides, _Planes(np.where(is_whole, values, highest), rise, bend, is_edge)

    def _evaluate(self, points: Array) -> Array:
        rows = points.reshape(-1, points.shape[-1])
        self.evaluations += len(rows)
        return (self._log_density(rows) if len(rows) else rows[:, 0]).reshape(points.shape[:-1])
