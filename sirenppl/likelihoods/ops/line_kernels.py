"""Fused Numba loops for `LineSums`, whose definition is the graph in `line_sums.py`."""

import math

import numpy as np
from numba import njit

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops.loops import OPTIONS, split, spread, value_and_rise

# The columns of an array of points, and of one of lines.
RUNG, LOG_WEIGHT, PROFILE, LINE = range(4)
FIRST, END, ORIGIN, SCALE, NODES, NEAR, FAR = range(7)
EMPTY = -1e30
"""ln of the sum of no points. It is finite, so that gradients are."""
_NEGLIGIBLE = 1e-10
_RESCALE, _FAR_TAIL = 200.0, -300.0


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _distance(points: Array, row: int, log_distance: Array) -> float:
    cell, fraction = split(points[row, RUNG])
    return value_and_rise(log_distance, cell, fraction)[0]


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _term(
    points: Array, row: int, line: Array, profiles: Array, distance: float, log_density: Array
) -> tuple[float, float]:
    """ln of a point's term, and its slope in ln(distance)."""
    place = (distance - line[ORIGIN]) * line[SCALE]
    inner = min(max(place, 1.0), line[NODES] - 2)
    node, offset = split(points[row, PROFILE] + inner - 0.5)
    offset -= 0.5
    before, here, after = (
        profiles[node],
        profiles[node + np.uint64(1)],
        profiles[node + np.uint64(2)],
    )
    rise, bend = (after - before) / 2, after + before - 2 * here
    slope = rise + offset * bend
    value = here + offset * rise + (offset**2 + 0.25) / 2 * bend + slope * (place - inner)
    cell, fraction = split(points[row, RUNG])
    value += points[row, LOG_WEIGHT] + value_and_rise(log_density, cell, fraction)[0]
    return value, slope * line[SCALE]


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _walk(
    points: Array, line: Array, profiles: Array, log_distance: Array, log_density: Array
) -> tuple[float, int, int]:
    """ln of a line's sum, and the range of the points that matter.

    It walks both ways from the near end of the line's window, until it is outside and the terms
    have become negligible.
    """
    first, end = int(line[FIRST]), int(line[END])
    start, stop = first, end
    while start < stop:
        middle = (start + stop) // 2
        if _distance(points, middle, log_distance) < line[NEAR]:
            start = middle + 1
        else:
            stop = middle
    scale, total = EMPTY, 0.0
    for outwards in (True, False):
        while stop < end if outwards else start > first:
            row = stop if outwards else start - 1
            start, stop = min(start, row), max(stop, row + 1)
            distance = _distance(points, row, log_distance)
            value = _term(points, row, line, profiles, distance, log_density)[0]
            if value > scale + _RESCALE:
                scale, total = value, total * math.exp(scale - value)
            term = math.exp(value - scale)
            total += term
            is_small = term <= _NEGLIGIBLE * total or value - points[row, LOG_WEIGHT] < _FAR_TAIL
            if is_small and not line[NEAR] <= distance <= line[FAR]:
                break
    return scale + math.log(total) if end > first else EMPTY, start, stop


@njit(cache=True, **OPTIONS)
def log_sums(
    points: Array, lines: Array, profiles: Array, log_distance: Array, log_density: Array
) -> Array:
    sums = np.full(len(lines), np.nan)
    if np.isfinite(log_distance.sum() + log_density.sum()):
        for k in range(len(lines)):
            sums[k] = _walk(points, lines[k], profiles, log_distance, log_density)[0]
    return sums


@njit(cache=True, **OPTIONS)
def log_sums_by_draw(
    points: Array, lines: Array, profiles: Array, log_distance: Array, log_density: Array
) -> Array:
    """`log_sums` for tables that have one row per draw."""
    sums = np.full((len(log_distance), len(lines)), np.nan)
    usable = np.flatnonzero(np.isfinite(log_distance.sum(axis=1) + log_density.sum(axis=1)))
    # One line at a time stays in the cache.
    for k in range(len(lines)):
        for draw in usable:
            tables = log_distance[draw], log_density[draw]
            sums[draw, k] = _walk(points, lines[k], profiles, tables[0], tables[1])[0]
    return sums


@njit(cache=True, **OPTIONS)
def choose_by_draw(
    points: Array,
    lines: Array,
    profiles: Array,
    log_distance: Array,
    log_density: Array,
    levels: Array,
) -> tuple[Array, Array]:
    """The (draw, line) rungs at which the terms add up to `levels` of their sum, and its log."""
    rungs, sums = np.zeros(levels.shape), np.zeros(levels.shape)
    for k in range(len(lines)):
        for draw in range(len(levels)):
            distances, densities, below = log_distance[draw], log_density[draw], 0.0
            sums[draw, k], start, stop = _walk(points, lines[k], profiles, distances, densities)
            for row in range(start, stop):
                distance = _distance(points, row, distances)
                value = _term(points, row, lines[k], profiles, distance, densities)[0]
                rungs[draw, k], below = points[row, RUNG], below + math.exp(value - sums[draw, k])
                if below > levels[draw, k]:
                    break
    return rungs, sums


@njit(cache=True, **OPTIONS)
def pull_back(
    points: Array,
    lines: Array,
    profiles: Array,
    log_distance: Array,
    log_density: Array,
    cotangent: Array,
) -> tuple[Array, Array]:
    """The gradient of `cotangent @ log_sums` with respect to the two tables."""
    d_distance, d_density = np.zeros(len(log_distance)), np.zeros(len(log_density))
    for k in range(len(lines) if np.isfinite(log_distance.sum() + log_density.sum()) else 0):
        log_sum, start, stop = _walk(points, lines[k], profiles, log_distance, log_density)
        for row in range(start, stop):
            distance = _distance(points, row, log_distance)
            value, slope = _term(points, row, lines[k], profiles, distance, log_density)
            share = cotangent[k] * math.exp(value - log_sum)
            cell, fraction = split(points[row, RUNG])
            spread(d_density, cell, fraction, share)
            spread(d_distance, cell, fraction, share * slope)
    return d_distance, d_density
