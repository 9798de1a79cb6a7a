"""Gives separate modes their right weights, which NUTS cannot: it stays in the one it starts in.

Galaxies make modes along the cosmological parameters. If scans along those find any, every draw
becomes a Metropolis chain of its own, which alternates jumps between the modes with small steps in
all parameters.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.ndimage import maximum_filter1d
from scipy.special import softmax

from sirenppl.data.columns import Array
from sirenppl.inference import charts
from sirenppl.inference.cells import LogDensity
from sirenppl.inference.charts import Chart

MIN_JUMPS = 5
MAX_DRIFT = 0.04
_SCOUTS, _PROPOSERS = 8, 32
_BARRIER, _NOTABLE_SHARE = 2.0, 0.003
_BLIND_SHARE = 0.05
_STEPS_PER_JUMP = 2
_CHECKPOINTS = (8, 16, 32, 64, 128)


class Hopped(NamedTuple):
    positions: Array
    jumps: float
    """How many a draw made on average, along the axis with the fewest."""
    drift: float
    """The Kolmogorov distance between the draws at the end and halfway, beyond chance."""


class Hopper:
    """Scans the given axes of a posterior at `nodes` points across their priors."""

    def __init__(
        self, log_density: LogDensity, chart: Chart, nodes: int, rng: np.random.Generator
    ) -> None:
        self._log_density, self._chart, self._nodes, self._rng = log_density, chart, nodes, rng

    def separated(self, rows: Array, axis: int) -> bool:
        """Whether, from some of the rows, notable mass lies beyond a valley along the axis."""
        rows = rows[self._rng.choice(len(rows), _SCOUTS)]
        cube = self._to_cube(rows[:, axis], axis)
        own_values = self._log_density(rows) + charts.log_stretch(cube)
        shares = []
        for scan, own, value in zip(self._scan(rows, axis), cube, own_values, strict=True):
            node = min(int(own * self._nodes), self._nodes - 1)
            scan[node] = max(scan[node], value)
            behind = np.minimum.accumulate(scan[node::-1])[:0:-1]
            lowest = np.append(behind, np.minimum.accumulate(scan[node:]))
            shares.append(softmax(scan)[lowest < np.minimum(scan, scan[node]) - _BARRIER].sum())
        return bool(np.mean(shares) > _NOTABLE_SHARE)

    def hop(self, positions: Array, axes: list[int], update: Callable[[float], None]) -> Hopped:
        """New (chain, draw, coordinate) positions."""
        rows = np.concatenate(positions)
        # Differences within a chain have the shape of one mode, and do not depend on the state.
        steps = np.concatenate(positions - np.roll(positions, 3, axis=1)) / np.sqrt(rows.shape[1])
        values, jumps, done = self._log_density(rows), np.zeros(len(axes)), 0
        for checkpoint in _CHECKPOINTS:
            halfway, proposals = rows.copy(), [self._proposal(rows, axis) for axis in axes]
            for sweep in range(done, checkpoint):
                for k, (axis, proposal) in enumerate(zip(axes, proposals, strict=True)):
                    jumps[k] += self._move(rows, values, *self._jump(rows, axis, proposal))
                for _ in range(_STEPS_PER_JUMP):
                    sizes = self._rng.normal(size=(len(rows), 1)) * 1.5
                    self._move(rows, values, rows + sizes * self._rng.permutation(steps), 0.0)
                update(sweep / _CHECKPOINTS[-1])
            distance = stats.ks_2samp(rows, halfway, method="asymp").statistic.max()
            done, drift = checkpoint, max(distance - 2 / np.sqrt(len(rows)), 0)
            if jumps.min() >= 2 * MIN_JUMPS and drift <= MAX_DRIFT / 4:
                break
        return Hopped(rows.reshape(positions.shape), float(jumps.min()), float(drift))

    def _move(self, rows: Array, values: Array, proposed: Array, log_odds: Array | float) -> float:
        """One Metropolis-Hastings step for each row, in place. Returns the share accepted."""
        new = self._log_density(proposed)
        accepted = -self._rng.exponential(size=len(rows)) < new - values + log_odds
        rows[accepted], values[accepted] = proposed[accepted], new[accepted]
        return float(accepted.mean())

    def _jump(self, rows: Array, axis: int, proposal: Array) -> tuple[Array, Array]:
        node = self._rng.choice(self._nodes, len(rows), p=proposal)
        new = (node + self._rng.uniform(1e-9, 1 - 1e-9, len(rows))) / self._nodes
        old, proposed = self._to_cube(rows[:, axis], axis), rows.copy()
        proposed[:, axis] = self._chart.along(axis, new)
        old_node = (old * self._nodes).astype(int).clip(max=self._nodes - 1)
        log_odds = np.log(proposal[old_node] / proposal[node])
        return proposed, log_odds + charts.log_stretch(new) - charts.log_stretch(old)

    def _proposal(self, rows: Array, axis: int) -> Array:
        """The chance of each node: the conditional posterior, averaged over some rows."""
        scans = self._scan(rows[self._rng.choice(len(rows), _PROPOSERS)], axis)
        chances = maximum_filter1d(softmax(scans.clip(-1e300), axis=1).mean(axis=0), 3)
        return (1 - _BLIND_SHARE) * chances / chances.sum() + _BLIND_SHARE / self._nodes

    def _scan(self, rows: Array, axis: int) -> Array:
        """The (row, node) log-density on the unit interval."""
        cube = (np.arange(self._nodes) + 0.5) / self._nodes
        points = np.repeat(rows[:, None], self._nodes, axis=1)
        points[..., axis] = self._chart.along(axis, cube)
        values = self._log_density(np.concatenate(points)).reshape(len(rows), -1)
        return values + charts.log_stretch(cube)

    def _to_cube(self, values: Array, axis: int) -> Array:
        cube = charts.unit((values - self._chart.centre[axis]) / self._chart.scale[axis, axis])
        return cube.clip(1e-15, 1 - 1e-15)
