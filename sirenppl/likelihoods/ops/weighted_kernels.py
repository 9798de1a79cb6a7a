"""Fused Numba loops for `WeightedSums`, whose definition is the graph in `weighted_sums.py`."""

from typing import Any

import numpy as np
from numba import njit

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops.loops import OPTIONS, split, spread, value_and_rise

# The columns of an array of points.
SEGMENT, DISTANCE, PRIMARY, SECONDARY, WEIGHT, HOST_START, HOST_SCALE = range(7)
_POINTS_AT_ONCE = 8192

type Tables = tuple[Array, ...]
"""The fields of `Factors`."""
type Frame = tuple[float, float, float, float, float, float]
"""For each mass table: its origin in ln m, its cells per unit of that, and its last index."""


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _host_place(
    points: Array, row: int, layers: Array, cell: int, fraction: float
) -> tuple[int, float]:
    place = value_and_rise(layers[:, 0], cell, fraction)[0]
    return split(points[row, HOST_START] + points[row, HOST_SCALE] * place)


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _primary_row(
    count: int,
    by_distance: Array,
    by_secondary: Array,
    distance: tuple[int, float],
    secondary: tuple[int, float],
) -> tuple[int, float, float]:
    """The lower row, the next one's share, and that share's rise per cell of the secondary."""
    row = value_and_rise(by_distance, distance[0], distance[1])[0] if len(by_distance) > 1 else 0.0
    more, rise = (
        value_and_rise(by_secondary, secondary[0], secondary[1])
        if len(by_secondary) > 1
        else (0.0, 0.0)
    )
    lower = min(max(int(row + more), 0), count - 2)
    return lower, row + more - lower, rise


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _places(points: Array, row: int, shift: Array, frame: Frame) -> tuple[Any, ...]:
    """Whether a point lies within the mass tables, and where it lies in each kind of table."""
    origin_1, scale_1, end_1, origin_2, scale_2, end_2 = frame
    cell, fraction = split(points[row, DISTANCE])
    redshift = value_and_rise(shift, cell, fraction)[0]
    at_1 = (points[row, PRIMARY] - redshift - origin_1) * scale_1
    at_2 = (points[row, SECONDARY] - redshift - origin_2) * scale_2
    return at_1 >= 0 and at_2 >= 0 and at_1 < end_1 and at_2 < end_2, cell, fraction, at_1, at_2


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _frame(tables: Tables) -> Frame:
    primary, secondary, axes = tables[3:6]
    end_1, end_2 = primary.shape[1] - 1.0, len(secondary) - 1.0
    return axes[0], 1 / axes[1], end_1, axes[2], 1 / axes[3], end_2


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _is_plain(tables: Tables) -> bool:
    """Without hosts and rows, a copy of each loop that knows so is much quicker."""
    return tables[0].shape[1] == 0 and len(tables[3]) == 1


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _add_weights(points: Array, tables: Tables, sums: Array, is_plain: bool) -> None:
    hosts, shift, density, primary, secondary, _, layers, by_distance, by_secondary = tables
    frame, first_row = _frame(tables), primary[0]
    segment = total = 0.0
    for row in range(len(points)):
        if points[row, SEGMENT] != segment:
            sums[split(segment)[0]] += total
            segment, total = points[row, SEGMENT], 0.0
        is_inside, cell, fraction, at_1, at_2 = _places(points, row, shift, frame)
        if is_inside:
            cell_1, fraction_1 = split(at_1)
            cell_2, fraction_2 = split(at_2)
            value_1 = value_and_rise(first_row, cell_1, fraction_1)[0]
            if not is_plain and len(primary) > 1:
                lower, share, _ = _primary_row(
                    len(primary), by_distance, by_secondary, (cell, fraction), (cell_2, fraction_2)
                )
                value_1 = (1 - share) * value_and_rise(primary[lower], cell_1, fraction_1)[0]
                value_1 += share * value_and_rise(primary[lower + 1], cell_1, fraction_1)[0]
            weight = points[row, WEIGHT]
            if not is_plain and hosts.shape[1]:
                place, part = _host_place(points, row, layers, cell, fraction)
                host_density = 0.0
                for k in range(hosts.shape[1]):
                    factor = value_and_rise(layers[:, k + 1], cell, fraction)[0]
                    host_density += factor * value_and_rise(hosts[:, k], place, part)[0]
                weight *= host_density
            total += (
                weight
                * value_and_rise(density, cell, fraction)[0]
                * value_1
                * value_and_rise(secondary, cell_2, fraction_2)[0]
            )
    sums[split(segment)[0]] += total


@njit(forceinline=True, _nrt=False, **OPTIONS)
def _pull_back(
    points: Array, tables: Tables, cotangent: Array, gradients: Tables, is_plain: bool
) -> None:
    hosts, shift, density, primary, secondary, _, layers, by_distance, by_secondary = tables
    d_shift, d_density, d_primary, d_secondary, d_axes, d_layers = gradients[:6]
    d_by_distance, d_by_secondary = gradients[6:]
    frame, first_row, has_rows = _frame(tables), primary[0], not is_plain and len(primary) > 1
    d_origin_1 = d_step_1 = d_origin_2 = d_step_2 = 0.0
    for row in range(len(points)):
        is_inside, cell, fraction, at_1, at_2 = _places(points, row, shift, frame)
        if is_inside:
            cell_1, fraction_1 = split(at_1)
            cell_2, fraction_2 = split(at_2)
            value_1, rise_1 = value_and_rise(first_row, cell_1, fraction_1)
            lower, share, row_rise, gap = 0, 0.0, 0.0, 0.0
            if has_rows:
                lower, share, row_rise = _primary_row(
                    len(primary), by_distance, by_secondary, (cell, fraction), (cell_2, fraction_2)
                )
                value_1, rise_1 = value_and_rise(primary[lower], cell_1, fraction_1)
                next_value, next_rise = value_and_rise(primary[lower + 1], cell_1, fraction_1)
                gap = next_value - value_1
                value_1, rise_1 = value_1 + share * gap, rise_1 + share * (next_rise - rise_1)
            value_2, rise_2 = value_and_rise(secondary, cell_2, fraction_2)
            weight = points[row, WEIGHT] * cotangent[split(points[row, SEGMENT])[0]]
            merger_density = value_and_rise(density, cell, fraction)[0]
            if not is_plain and hosts.shape[1]:
                place, part = _host_place(points, row, layers, cell, fraction)
                others = weight * merger_density * value_1 * value_2
                host_density = slide = 0.0
                for k in range(hosts.shape[1]):
                    factor = value_and_rise(layers[:, k + 1], cell, fraction)[0]
                    value, rise = value_and_rise(hosts[:, k], place, part)
                    host_density, slide = host_density + factor * value, slide + factor * rise
                    spread(d_layers[:, k + 1], cell, fraction, others * value)
                spread(d_layers[:, 0], cell, fraction, others * slide * points[row, HOST_SCALE])
                weight *= host_density
            spread(d_density, cell, fraction, weight * value_1 * value_2)
            weight *= merger_density
            spread(d_primary[lower], cell_1, fraction_1, weight * value_2 * (1 - share))
            spread(d_secondary, cell_2, fraction_2, weight * value_1)
            slide_1 = -weight * value_2 * rise_1 * frame[1]
            slide_2 = -weight * value_1 * rise_2 * frame[4]
            if has_rows:
                spread(d_primary[lower + 1], cell_1, fraction_1, weight * value_2 * share)
                if len(by_distance) > 1:
                    spread(d_by_distance, cell, fraction, weight * value_2 * gap)
                if len(by_secondary) > 1:
                    spread(d_by_secondary, cell_2, fraction_2, weight * value_2 * gap)
                slide_2 -= weight * value_2 * gap * row_rise * frame[4]
            spread(d_shift, cell, fraction, slide_1 + slide_2)
            d_origin_1 += slide_1
            d_step_1 += slide_1 * at_1
            d_origin_2 += slide_2
            d_step_2 += slide_2 * at_2
    d_axes[0], d_axes[1], d_axes[2], d_axes[3] = d_origin_1, d_step_1, d_origin_2, d_step_2


@njit(cache=True, **OPTIONS)
def add_weights(points: Array, tables: Tables, sums: Array) -> None:
    """Add each point's weight to the sum of its segment."""
    if _is_plain(tables):
        _add_weights(points, tables, sums, True)
    else:
        _add_weights(points, tables, sums, False)


@njit(cache=True, **OPTIONS)
def pull_back(points: Array, tables: Tables, cotangent: Array) -> Tables:
    """The gradient of `cotangent @ sums` with respect to the tables, apart from the hosts."""
    _, shift, density, primary, secondary, axes, layers, by_distance, by_secondary = tables
    gradients = (
        np.zeros(shift.shape),
        np.zeros(density.shape),
        np.zeros(primary.shape),
        np.zeros(secondary.shape),
        np.zeros(axes.shape),
        np.zeros(layers.shape),
        np.zeros(by_distance.shape),
        np.zeros(by_secondary.shape),
    )
    if not cotangent.any():  # The wall's is zero nearly everywhere.
        return gradients
    if _is_plain(tables):
        _pull_back(points, tables, cotangent, gradients, True)
    else:
        _pull_back(points, tables, cotangent, gradients, False)
    return gradients


@njit(cache=True, **OPTIONS)
def add_weights_by_draw(points: Array, tables: Tables, sums: Array) -> None:
    """`add_weights` for tables and sums that have one row per draw."""
    hosts, shift, density, primary, secondary, axes, layers, by_distance, by_secondary = tables
    # A few points at a time stay in the processor's cache for all the draws.
    for start in range(0, len(points), _POINTS_AT_ONCE):
        for k in range(len(sums)):
            own = hosts, shift[k], density[k], primary[k], secondary[k], axes[k], layers[k]
            rows = by_distance[k], by_secondary[k]
            add_weights(points[start : start + _POINTS_AT_ONCE], own + rows, sums[k])
