"""Cells in redshift, and quadrature rules on them."""

import math
from collections.abc import Iterable

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.hosts.kernels import GAUSS_NODES, MOMENTS

NEAREST = 1e-4
"""No host is nearer than this redshift."""
_SINGLE_POINT = 1e-10


def cell_edges(step: float, low: float, high: float, breaks: Iterable[float] = ()) -> Array:
    """Edges from `low` to `high`, at most `step` apart in ln z, that include the `breaks`."""
    low = max(low, NEAREST)
    even = np.exp(step * np.arange(math.ceil(math.log(low) / step), math.log(high) / step))
    inner = np.append(even, list(breaks))
    return np.unique([low, *inner[(inner > low) & (inner < high)], max(high, low)])


def even_rule(edges: Array) -> tuple[Array, Array]:
    """Nodes and weights that integrate a smooth function of redshift."""
    widths = np.diff(edges)
    return (edges[:-1, None] + widths[:, None] * GAUSS_NODES).ravel(), np.repeat(widths / 2, 2)


def two_point_rule(moments: Array) -> tuple[Array, Array]:
    """For each cell's moments, the (cell, 2) positions and weights that reproduce all four.

    This is Gaussian quadrature: the weights are positive, and it is exact for two galaxies.
    """
    total = moments[:, 0]
    mean, second, third = (moments[:, 1:] / np.where(total > 0, total, 1)[:, None]).T
    variance = second - mean**2
    spread = variance > _SINGLE_POINT
    lean = (third - 3 * mean * variance - mean**3) / np.where(spread, 2 * variance, np.inf)
    reach = np.sqrt(np.where(spread, variance, 0) + lean**2)
    positions = mean[:, None] + lean[:, None] + reach[:, None] * [-1, 1]
    upper = np.where(spread, 0.5 - lean / np.where(spread, 2 * reach, 1), 0).clip(0, 1)
    return positions.clip(0, 1), total[:, None] * np.column_stack([1 - upper, upper])


def share_out(positions: Array, total: Array, first: Array) -> tuple[Array, Array]:
    """The weights at each cell's two positions that keep some (cell, any) first two moments."""
    gap = np.diff(positions)
    upper = (first - positions[:, :1] * total) / np.where(gap > 0, gap, np.inf)
    return total - upper, upper


def redshifts_at(edges: Array, positions: Array) -> Array:
    """The redshifts at (cell, any) positions within the cells."""
    return edges[:-1, None] + np.diff(edges)[:, None] * positions


def tabulated_moments(z: Array, edges: Array) -> Array:
    """The (node, cell, power) moments of the unit triangle at each of the nodes `z`."""
    ends = max(z[0], edges[0]), min(z[-1], edges[-1])
    at, sizes = even_rule(np.unique(np.append(z, edges).clip(ends[0], max(ends))))
    node = (np.searchsorted(z, at) - 1).clip(0, len(z) - 2)
    cell = (np.searchsorted(edges, at) - 1).clip(0, len(edges) - 2)
    rise = ((at - z[node]) / np.diff(z)[node])[:, None]
    powers = ((at - edges[cell]) / np.diff(edges)[cell])[:, None] ** np.arange(MOMENTS)
    moments = np.zeros((len(z), len(edges) - 1, MOMENTS))
    np.add.at(moments, (node, cell), sizes[:, None] * (1 - rise) * powers)
    np.add.at(moments, (node + 1, cell), sizes[:, None] * rise * powers)
    return moments


def spread_onto(nodes: Array, z: Array, weights: Array) -> Array:
    """Share each weight between its two nearest `nodes`, which are even in ln z."""
    position = np.log(z.ravel() / nodes[0]) / math.log(nodes[1] / nodes[0])
    cell = position.astype(int).clip(0, len(nodes) - 2)
    upper = weights.ravel() * (position - cell).clip(0, 1)
    return np.bincount(
        np.append(cell, cell + 1), np.append(weights.ravel() - upper, upper), len(nodes)
    )


def masses_at_edges(moments: Array) -> Array:
    """(..., cell, power) moments as (..., edge) weights with the same sum and mean."""
    masses = np.zeros((*moments.shape[:-2], moments.shape[-2] + 1))
    masses[..., :-1] += moments[..., 0] - moments[..., 1]
    masses[..., 1:] += moments[..., 1]
    return masses
