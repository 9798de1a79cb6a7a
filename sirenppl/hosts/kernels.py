"""The loop over galaxies: integrate each one's redshift posterior over cells in redshift."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from sirenppl.data.columns import Array

MOMENTS = 4
GAUSS_NODES = (0.5 - 0.5 / math.sqrt(3), 0.5 + 0.5 / math.sqrt(3))
"""Two-point Gauss-Legendre quadrature on a cell of unit width."""
_LONGEST_PIECE = 1.2
_NARROW = 0.6
_OPTIONS = {"nogil": True, "cache": True, "error_model": "numpy"}


class Redshifts(NamedTuple):
    """One entry for each galaxy. The last three are empty where they do not apply."""

    z: Array
    sigma: Array
    outlier_fraction: Array
    outlier_sigma: Array
    magnitude: Array


class Prior(NamedTuple):
    """A galaxy's redshift prior, and how its weight depends on its redshift.

    `by_redshift` has columns of ln(density) and distance modulus, at even steps in sqrt(z).
    `by_magnitude` has ln(density) and a factor on the weight, at even steps in absolute magnitude.
    """

    by_redshift: Array
    root_step: float
    by_magnitude: Array
    brightest: float
    magnitude_step: float
    low: float
    high: float
    reach: float
    """How many widths of a redshift's error are integrated."""
    faintest: float
    """A galaxy does not count at redshifts where it would be fainter."""
    keeps_weight: bool
    """Whether the factor on the weight only reshapes the posterior."""


@njit(inline="always", **_OPTIONS)
def _look_up(table: Array, position: float) -> tuple[float, float]:
    position = min(max(position, 0.0), len(table) - 1.000001)
    cell = int(position)
    part = position - cell
    return (
        table[cell, 0] + part * (table[cell + 1, 0] - table[cell, 0]),
        table[cell, 1] + part * (table[cell + 1, 1] - table[cell, 1]),
    )


@njit(inline="always", **_OPTIONS)
def _put(nodes: Array, count: int, z: float, size: float, log_height: float, cell: int) -> int:
    nodes[count, 0], nodes[count, 1], nodes[count, 2], nodes[count, 3] = z, size, log_height, cell
    return count + 1


@njit(inline="always", **_OPTIONS)
def _add_nodes(
    z: float, sigma: float, share: float, prior: Prior, edges: Array, nodes: Array, count: int
) -> int:
    """Append quadrature nodes for a Gaussian of the given area, cut at the prior's ends."""
    low, high = max(z - prior.reach * sigma, prior.low), min(z + prior.reach * sigma, prior.high)
    if low > high or share == 0:
        return count
    cell = np.searchsorted(edges, low, side="right") - 1
    if sigma == 0:
        return _put(nodes, count, z, share, 0.0, cell)
    inner = 0 <= cell < len(edges) - 1 and low > edges[0] and high < edges[-1]
    if inner and sigma < _NARROW * (edges[cell + 1] - edges[cell]):
        # Gauss-Hermite quadrature.
        for offset, size in ((-math.sqrt(3), 1 / 6), (0.0, 2 / 3), (math.sqrt(3), 1 / 6)):
            while cell < len(edges) - 2 and z + offset * sigma >= edges[cell + 1]:
                cell += 1
            count = _put(nodes, count, z + offset * sigma, share * size, 0.0, cell)
        return count
    height = share / (2 * sigma * math.sqrt(2 * math.pi))
    while low < high:
        edge = edges[cell + 1] if cell < len(edges) - 1 else high
        end = min(high, edge, max(low + _LONGEST_PIECE * sigma, np.nextafter(low, high)))
        for node in GAUSS_NODES:
            at = low + node * (end - low)
            exponent = -0.5 * ((at - z) / sigma) ** 2
            count = _put(nodes, count, at, height * (end - low), exponent, cell)
        low, cell = end, cell + (end >= edge)
    return count


@njit(**_OPTIONS)
def add_moments(
    galaxies: Redshifts,
    weights: Array,
    prior: Prior,
    members: Array,
    rows: Array,
    factors: Array,
    edges: Array,
    moments: Array,
) -> int:
    """Add each member's weight to the (row, cell, power) moments of position within a cell.

    `rows` and `factors` hold each member's row and a factor on its weight, or are empty.
    Returns how many members have no weight in the cells.
    """
    nodes, absent = np.empty((4 * len(edges) + 128, 4)), 0
    for place, g in enumerate(members):
        outliers = galaxies.outlier_fraction[g] if len(galaxies.outlier_fraction) else 0.0
        count = _add_nodes(galaxies.z[g], galaxies.sigma[g], 1 - outliers, prior, edges, nodes, 0)
        if outliers > 0:
            sigma = galaxies.outlier_sigma[g]
            count = _add_nodes(galaxies.z[g], sigma, outliers, prior, edges, nodes, count)
        total = 0.0
        for k in range(count):
            log_prior, modulus = _look_up(
                prior.by_redshift, math.sqrt(nodes[k, 0]) / prior.root_step
            )
            factor = counts = 1.0
            if len(galaxies.magnitude):
                M = galaxies.magnitude[g] - modulus
                position = (M - prior.brightest) / prior.magnitude_step
                log_density, factor = _look_up(prior.by_magnitude, position)
                log_prior, counts = log_prior + log_density, 1.0 * (prior.faintest >= M)
            mass = nodes[k, 1] * math.exp(nodes[k, 2] + log_prior)
            total += mass * factor if prior.keeps_weight else mass
            nodes[k, 1] = mass * factor * counts
        added, row = 0.0, rows[place] if len(rows) else 0
        weight = weights[g] * factors[place] if len(factors) else weights[g]
        for k in range(count if total > 0 else 0):
            cell = int(nodes[k, 3])
            if 0 <= cell < len(edges) - 1:
                amount = weight * nodes[k, 1] / total
                added += amount
                part = (nodes[k, 0] - edges[cell]) / (edges[cell + 1] - edges[cell])
                for power in range(MOMENTS):
                    moments[row, cell, power] += amount
                    amount *= part
        absent += added == 0
    return absent
