"""Fused Numba loops for `WeightedSums`, whose definition is the graph in `weighted_sums.py`."""

import numpy as np
from numba import njit

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops.loops import OPTIONS, split, spread, value_and_rise

# The columns of an array of points.
SEGMENT, DISTANCE, PRIMARY, SECONDARY, WEIGHT, HOST_START, HOST_SCALE = range(7)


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


@njit(cache=True, **OPTIONS)
def add_weights(
    points: Array,
    hosts: Array,
    shift: Array,
    density: Array,
    primary: Array,
    secondary: Array,
    axes: Array,
    layers: Array,
    row_by_distance: Array,
    row_by_secondary: Array,
    sums: Array,
) -> None:
    """Add each point's weight to the sum of its segment."""
    origin_1, scale_1, origin_2, scale_2 = axes[0], 1 / axes[1], axes[2], 1 / axes[3]
    end_1, end_2 = primary.shape[1] - 1.0, len(secondary) - 1.0
    for row in range(len(points)):
        cell, fraction = split(points[row, DISTANCE])
        redshift = value_and_rise(shift, cell, fraction)[0]
        at_1 = (points[row, PRIMARY] - redshift - origin_1) * scale_1
        at_2 = (points[row, SECONDARY] - redshift - origin_2) * scale_2
        if at_1 >= 0 and at_1 < end_1 and at_2 >= 0 and at_2 < end_2:
            cell_1, fraction_1 = split(at_1)
            cell_2, fraction_2 = split(at_2)
            value_1 = value_and_rise(primary[0], cell_1, fraction_1)[0]
            if len(primary) > 1:
                places = (cell, fraction), (cell_2, fraction_2)
                lower, share, _ = _primary_row(
                    len(primary), row_by_distance, row_by_secondary, places[0], places[1]
                )
                value_1 = (1 - share) * value_and_rise(primary[lower], cell_1, fraction_1)[0]
                value_1 += share * value_and_rise(primary[lower + 1], cell_1, fraction_1)[0]
            weight = points[row, WEIGHT]
            if hosts.shape[1]:
                place, part = _host_place(points, row, layers, cell, fraction)
                host_density = 0.0
                for k in range(hosts.shape[1]):
                    factor = value_and_rise(layers[:, k + 1], cell, fraction)[0]
                    host_density += factor * value_and_rise(hosts[:, k], place, part)[0]
                weight *= host_density
            sums[split(points[row, SEGMENT])[0]] += (
                weight
                * value_and_rise(density, cell, fraction)[0]
                * value_1
                * value_and_rise(secondary, cell_2, fraction_2)[0]
            )


@njit(cache=True, **OPTIONS)
def pull_back(
    points: Array,
    hosts: Array,
    shift: Array,
    density: Array,
    primary: Array,
    secondary: Array,
    axes: Array,
    layers: Array,
    row_by_distance: Array,
    row_by_secondary: Array,
    cotangent: Array,
) -> tuple[Array, ...]:
    """The gradient of `cotangent @ sums` with respect to the tables."""
    origin_1, scale_1, origin_2, scale_2 = axes[0], 1 / axes[1], axes[2], 1 / axes[3]
    end_1, end_2 = primary.shape[1] - 1.0, len(secondary) - 1.0
    d_shift, d_density = np.zeros(len(shift)), np.zeros(len(density))
    d_primary, d_secondary = np.zeros(primary.shape), np.zeros(len(secondary))
    d_by_distance, d_by_secondary = np.zeros(len(row_by_distance)), np.zeros(len(row_by_secondary))
    d_layers = np.zeros(layers.shape)
    d_origin_1 = d_step_1 = d_origin_2 = d_step_2 = 0.0
    # The wall's cotangent is zero nearly everywhere.
    for row in range(len(points) if cotangent.any() else 0):
        cell, fraction = split(points[row, DISTANCE])
        redshift = value_and_rise(shift, cell, fraction)[0]
        at_1 = (points[row, PRIMARY] - redshift - origin_1) * scale_1
        at_2 = (points[row, SECONDARY] - redshift - origin_2) * scale_2
        if at_1 >= 0 and at_1 < end_1 and at_2 >= 0 and at_2 < end_2:
            cell_1, fraction_1 = split(at_1)
            cell_2, fraction_2 = split(at_2)
            value_1, rise_1 = value_and_rise(primary[0], cell_1, fraction_1)
            lower, share, row_rise, gap = 0, 0.0, 0.0, 0.0
            if len(primary) > 1:
                places = (cell, fraction), (cell_2, fraction_2)
                lower, share, row_rise = _primary_row(
                    len(primary), row_by_distance, row_by_secondary, places[0], places[1]
                )
                value_1, rise_1 = value_and_rise(primary[lower], cell_1, fraction_1)
                next_value, next_rise = value_and_rise(primary[lower + 1], cell_1, fraction_1)
                gap = next_value - value_1
                value_1, rise_1 = value_1 + share * gap, rise_1 + share * (next_rise - rise_1)
            value_2, rise_2 = value_and_rise(secondary, cell_2, fraction_2)
            weight = points[row, WEIGHT] * cotangent[split(points[row, SEGMENT])[0]]
            merger_density = value_and_rise(density, cell, fraction)[0]
            if hosts.shape[1]:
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
            if len(primary) > 1:
                spread(d_primary[lower + 1], cell_1, fraction_1, weight * value_2 * share)
                if len(row_by_distance) > 1:
                    spread(d_by_distance, cell, fraction, weight * value_2 * gap)
                if len(row_by_secondary) > 1:
                    spread(d_by_secondary, cell_2, fraction_2, weight * value_2 * gap)
            spread(d_secondary, cell_2, fraction_2, weight * value_1)
            slide_1 = -weight * value_2 * rise_1 * scale_1
            slide_2 = -weight * (value_1 * rise_2 + value_2 * gap * row_rise) * scale_2
            spread(d_shift, cell, fraction, slide_1 + slide_2)
            d_origin_1 += slide_1
            d_step_1 += slide_1 * at_1
            d_origin_2 += slide_2
            d_step_2 += slide_2 * at_2
    d_axes = np.empty(4)
    d_axes[0], d_axes[1], d_axes[2], d_axes[3] = d_origin_1, d_step_1, d_origin_2, d_step_2
    return (
        d_shift,
        d_density,
        d_primary,
        d_secondary,
        d_axes,
        d_layers,
        d_by_distance,
        d_by_secondary,
    )


@njit(cache=True, **OPTIONS)
def add_weights_by_draw(
    points: Array,
    hosts: Array,
    shift: Array,
    density: Array,
    primary: Array,
    secondary: Array,
    axes: Array,
    layers: Array,
    row_by_distance: Array,
    row_by_secondary: Array,
    sums: Array,
) -> None:
    """`add_weights` for tables and sums that have one row per draw."""
    for k in range(len(sums)):
        tables = shift[k], density[k], primary[k], secondary[k], axes[k], layers[k]
        add_weights(points, hosts, *tables, row_by_distance[k], row_by_secondary[k], sums[k])
