"""Independent draws from a posterior of few parameters, through a grid that refines itself."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from sirenppl.data.columns import Array
from sirenppl.inference.cells import Cells, LogDensity
from sirenppl.inference.charts import Chart

MAX_DIMENSIONS = 3
MAX_GRID_ERROR = 0.005
"""The largest share of the posterior that the draws may misplace."""
# The points of a scan along one axis. Then by dimension, the most cells to begin with, and the
# evaluations after which a grid is turned to follow the posterior.
_SCAN, _FIRST_CELLS = 384, {1: 256, 2: 1200, 3: 2000}
_EVALUATIONS_BEFORE_TURNING = {1: np.inf, 2: 4_000, 3: 12_000}
_FEWEST_CELLS = 6
_TURNS, _MOST_EVALUATIONS = 4, 1_500_000
_MODE_DEPTH = 15.0
_CLIPPED_SHARE = 0.001
_ATTEMPTS = 5
_LEAST_ACCEPTANCE = 0.1


class EmptyGridError(ValueError):
    def __init__(self) -> None:
        super().__init__("The posterior is zero all over the grid: check the priors.")


class GridDraws(NamedTuple):
    rows: Array
    values: list[Array]
    """What `evaluate` gave at the rows."""
    log_evidence: float
    error: float
    """The share of the posterior that lies above the proposal, and so is drawn too seldom."""


def draw(
    log_density: LogDensity,
    evaluate: Callable[[Array], list[Array]],
    chart: Chart,
    count: int,
    rng: np.random.Generator,
) -> GridDraws:
    """Draw by rejection from the grid. `evaluate` gives the log-density, then anything else."""
    cells, chart, is_fine = _refined(log_density, chart)
    for attempt in range(_ATTEMPTS):
        batches, wanted, chances = [], int(1.08 * count) + 200, np.empty(0)
        while wanted:
            cube, log_proposal, where = cells.propose(wanted, rng)
            rows = chart.positions(cube)
            values = evaluate(rows)
            batches.append(
                (values[0] + chart.log_volume(cube) - log_proposal, where, rows, *values)
            )
            log_ratios = np.concatenate([batch[0] for batch in batches])
            ratios = np.exp(log_ratios - log_ratios.max())
            ceiling, chances = _ceiling(ratios), np.append(chances, rng.random(wanted))
            accepted = np.flatnonzero(chances * ceiling < ratios)
            missing, rate = count - len(accepted), len(accepted) / len(ratios)
            is_hopeless = rate < _LEAST_ACCEPTANCE
            wanted = 0 if missing <= 0 or is_hopeless else int(1.05 * missing / rate) + 30
        _, where, *found = (np.concatenate(parts) for parts in zip(*batches, strict=True))
        if missing <= 0 or attempt == _ATTEMPTS - 1:
            break
        # A few cells lie far above their planes.
        worst = np.unique(where[ratios > np.quantile(ratios, 0.99)])
        cells.split(worst, cells.widths[worst].argmax(axis=1))
        is_fine = cells.refine(_MOST_EVALUATIONS)
    error = np.sum((ratios - ceiling).clip(0)) / ratios.sum()
    if missing > 0:
        accepted, error = rng.choice(len(ratios), count, p=ratios / ratios.sum()), 1.0
    rows, *values = (array[accepted[:count]] for array in found)
    log_evidence = logsumexp(log_ratios) - np.log(len(ratios))
    return GridDraws(rows, values, float(log_evidence), float(error if is_fine else 1.0))


def _ceiling(ratios: Array) -> float:
    """The lowest level above which only a negligible share of the ratios' sum lies."""
    ranked = np.sort(ratios)[::-1]
    above = np.cumsum(ranked) - ranked * np.arange(1, len(ranked) + 1)
    return float(ranked[above <= _CLIPPED_SHARE * ranked.sum()][-1])


def _refined(log_density: LogDensity, chart: Chart) -> tuple[Cells, Chart, bool]:
    """A grid, its chart, and whether it is fine enough.

    A thin, slanting posterior needs too many boxes, so the grid starts again along its axes.
    """
    dimensions = len(chart.centre)
    for turn in range(_TURNS + 1):

        def on_cube(cube: Array, chart: Chart = chart) -> Array:
            return log_density(chart.positions(cube)) + chart.log_volume(cube)

        counts, has_modes = _first_counts(on_cube, dimensions)
        cells = Cells(on_cube, counts)
        if cells.values.max() == -np.inf:
            raise EmptyGridError
        patience = cells.evaluations + _EVALUATIONS_BEFORE_TURNING[dimensions] * 2**turn
        is_last = has_modes or turn == _TURNS or patience > _MOST_EVALUATIONS
        is_fine = cells.refine(_MOST_EVALUATIONS if is_last else patience)
        if is_fine or is_last:
            break
        chart = _fitted_chart(cells, chart)
    return cells, chart, is_fine


def _first_counts(on_cube: LogDensity, dimensions: int) -> tuple[Array, bool]:
    """Cells per axis that resolve the valleys of a scan along it, and whether it has modes."""
    if dimensions == 1:
        return np.array([_FIRST_CELLS[1]]), True
    size, counts, has_modes = _SCAN, [], False
    for axis in range(dimensions):
        cube = np.full((size, dimensions), 0.5)
        cube[:, axis] = (np.arange(size) + 0.5) / size
        values = on_cube(cube)
        values = values[np.isfinite(values)]
        counts.append(size * np.sqrt(np.diff(values, 2).max(initial=0)) / 4)
        if values.size:
            high = values.clip(values.max() - _MODE_DEPTH)
            rims = np.minimum(np.maximum.accumulate(high), np.maximum.accumulate(high[::-1])[::-1])
            has_modes |= bool((rims - high).max() > 1)
    found = np.clip(counts, _FEWEST_CELLS, size / 2)
    while found.prod() > _FIRST_CELLS[dimensions]:
        found = (0.95 * found).clip(_FEWEST_CELLS / 2)
    return np.round(found).astype(int), has_modes


def _fitted_chart(cells: Cells, chart: Chart) -> Chart:
    """One that follows the cells' mass, flattened until several dozen of them count."""
    log_masses, rows = cells.values + cells.log_volumes, chart.positions(cells.centres)
    for power in 0.7 ** np.arange(80):
        weights = softmax(power * log_masses)
        if np.sum(weights**2) < 1 / (12 * rows.shape[1]):
            break
    covariance = np.cov(rows.T, aweights=weights) + 1e-14 * chart.scale @ chart.scale.T
    return Chart(weights @ rows, np.linalg.cholesky(covariance))
