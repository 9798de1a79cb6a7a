"""Fused Numba loops for `WeightedSums`, whose definition is the graph in `weighted_sums.py`."""

import numpy as np
from numba import njit, uint64

from sirenppl.data.columns import Array

# The columns of an array of points.
SEGMENT, DISTANCE, PRIMARY, SECONDARY, WEIGHT = range(5)

_OPTIONS = {"nogil": True, "fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}
_ONE = uint64(1)


@njit(forceinline=True, _nrt=False, **_OPTIONS)
def _split(position: float) -> tuple[int, float]:
    cell = np.int64(position)
    return uint64(cell), position - cell


@njit(forceinline=True, _nrt=False, **_OPTIONS)
def _value_and_rise(table: Array, cell: int, fraction: float) -> tuple[float, float]:
    rise = table[cell + _ONE] - table[cell]
    return table[cell] + fraction * rise, rise


@njit(forceinline=True, _nrt=False, **_OPTIONS)
def _spread(table: Array, cell: int, fraction: float, amount: float) -> None:
    table[cell] += amount - amount * fraction
    table[cell + _ONE] += amount * fraction


@njit(cache=True, **_OPTIONS)
def add_weights(
    points: Array,
    shift: Array,
    density: Array,
    primary: Array,
    secondary: Array,
    axes: Array,
    sums: Array,
) -> None:
    """Add each point's weight to the sum of its segment."""
    origin_1, scale_1, origin_2, scale_2 = axes[0], 1 / axes[1], axes[2], 1 / axes[3]
    end_1, end_2 = len(primary) - 1.0, len(secondary) - 1.0
    for row in range(len(points)):
        cell, fraction = _split(points[row, DISTANCE])
        redshift = _value_and_rise(shift, cell, fraction)[0]
        at_1 = (points[row, PRIMARY] - redshift - origin_1) * scale_1
        at_2 = (points[row, SECONDARY] - redshift - origin_2) * scale_2
        if at_1 >= 0 and at_1 < end_1 and at_2 >= 0 and at_2 < end_2:
            cell_1, fraction_1 = _split(at_1)
            cell_2, fraction_2 = _split(at_2)
            sums[_split(points[row, SEGMENT])[0]] += (
                points[row, WEIGHT]
                * _value_and_rise(density, cell, fraction)[0]
                * _value_and_rise(primary, cell_1, fraction_1)[0]
                * _value_and_rise(secondary, cell_2, fraction_2)[0]
            )


@njit(cache=True, **_OPTIONS)
def pull_back(
    points: Array,
    shift: Array,
    density: Array,
    primary: Array,
    secondary: Array,
    axes: Array,
    cotangent: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    """The gradient of `cotangent @ sums` with respect to the four tables and `axes`."""
    origin_1, scale_1, origin_2, scale_2 = axes[0], 1 / axes[1], axes[2], 1 / axes[3]
    end_1, end_2 = len(primary) - 1.0, len(secondary) - 1.0
    d_shift, d_density = np.zeros(len(shift)), np.zeros(len(density))
    d_primary, d_secondary = np.zeros(len(primary)), np.zeros(len(secondary))
    d_origin_1 = d_step_1 = d_origin_2 = d_step_2 = 0.0
    # The wall's cotangent is zero nearly everywhere.
    for row in range(len(points) if cotangent.any() else 0):
        cell, fraction = _split(points[row, DISTANCE])
        redshift = _value_and_rise(shift, cell, fraction)[0]
        at_1 = (points[row, PRIMARY] - redshift - origin_1) * scale_1
        at_2 = (points[row, SECONDARY] - redshift - origin_2) * scale_2
        if at_1 >= 0 and at_1 < end_1 and at_2 >= 0 and at_2 < end_2:
            cell_1, fraction_1 = _split(at_1)
            cell_2, fraction_2 = _split(at_2)
            value_1, rise_1 = _value_and_rise(primary, cell_1, fraction_1)
            value_2, rise_2 = _value_and_rise(secondary, cell_2, fraction_2)
            weight = points[row, WEIGHT] * cotangent[_split(points[row, SEGMENT])[0]]
            _spread(d_density, cell, fraction, weight * value_1 * value_2)
            weight *= _value_and_rise(density, cell, fraction)[0]
            _spread(d_primary, cell_1, fraction_1, weight * value_2)
            _spread(d_secondary, cell_2, fraction_2, weight * value_1)
            slide_1 = -weight * value_2 * rise_1 * scale_1
            slide_2 = -weight * value_1 * rise_2 * scale_2
            _spread(d_shift, cell, fraction, slide_1 + slide_2)
            d_origin_1 += slide_1
            d_step_1 += slide_1 * at_1
            d_origin_2 += slide_2
            d_step_2 += slide_2 * at_2
    d_axes = np.empty(4)
    d_axes[0], d_axes[1], d_axes[2], d_axes[3] = d_origin_1, d_step_1, d_origin_2, d_step_2
    return d_shift, d_density, d_primary, d_secondary, d_axes


@njit(cache=True, **_OPTIONS)
def add_weights_by_draw(
    points: Array,
    shift: Array,
    density: Array,
    primary: Array,
    secondary: Array,
    axes: Array,
    sums: Array,
) -> None:
    """`add_weights` for tables and sums that have one row per draw."""
    for k in range(len(sums)):
        add_weights(points, shift[k], density[k], primary[k], secondary[k], axes[k], sums[k])
