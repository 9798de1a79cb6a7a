"""How far a catalogue reaches, on the sky and in redshift."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from sirenppl.data.columns import Array
from sirenppl.data.sky import FINEST_AREA, Tiles
from sirenppl.data.sky_values import SkyValues, fullest_order, occupied_pixels

_GALAXIES_PER_PIXEL = 12
# A sharp edge that Gaussian errors have blurred leaves these ratios of counts: beyond the edge to
# within two widths before it, and, with room to spare, beyond two widths to beyond the edge.
_SPILL_RATIO, _TAIL_RATIO = 0.245, 0.06
_EDGE_GALAXIES = 30
_PLAIN_FALL, _PLAIN_SIGNIFICANCE = 0.5, 6.0


class Survey:
    """The share of each direction that was observed, and to which magnitude.

    Attributes
    ----------
    limits
        The distinct magnitude limits. The first is -inf, for directions that were not observed.
    """

    def __init__(self, footprint: SkyValues, limits: SkyValues) -> None:
        self._starts = np.union1d(footprint.starts, limits.starts)
        self._covered = footprint.at(self._starts)
        depths = np.where(self._covered > 0, limits.at(self._starts), -np.inf)
        self.limits = np.union1d(depths, [-np.inf])
        self._level = np.searchsorted(self.limits, depths)

    def at(self, finest: Array) -> tuple[Array, Array]:
        """The index of the limit, and the share that was observed."""
        run = np.searchsorted(self._starts, finest, side="right") - 1
        return self._level[run], self._covered[run]

    def areas(self, tiles: Tiles) -> sparse.csr_array:
        """The (tile, limit) steradians."""
        inner = slice(*np.searchsorted(self._starts, [tiles.start[0], tiles.stop[-1]]))
        breaks = np.unique(np.concatenate([*tiles, self._starts[inner]]))
        tile = tiles.holding(breaks[:-1])
        size, start = np.diff(breaks)[tile >= 0] * FINEST_AREA, breaks[:-1][tile >= 0]
        run = np.searchsorted(self._starts, start, side="right") - 1
        values = np.append(size * self._covered[run], size * (1 - self._covered[run]))
        places = np.tile(tile[tile >= 0], 2), np.append(self._level[run], np.zeros_like(run))
        return sparse.csr_array((values, places), shape=(len(tiles.start), len(self.limits)))


def given_footprint(footprint: Any) -> SkyValues:
    found = SkyValues.from_ring(footprint, "The footprint")
    if not ((found.values >= 0) & (found.values <= 1)).all():
        raise ValueError("The footprint must hold booleans, or shares between 0 and 1.")
    return found


def own_footprint(finest: Array) -> SkyValues:
    """The pixels that hold galaxies. One beside an empty pixel counts by how full it is."""
    import healpy

    order = fullest_order(finest, _GALAXIES_PER_PIXEL)
    pixels, counts = occupied_pixels(finest, order)
    neighbours = healpy.get_all_neighbours(2**order, pixels, nest=True)
    inner = (np.isin(neighbours, pixels) | (neighbours < 0)).all(axis=0)
    full = counts[inner].mean() if inner.any() else counts.max()
    return SkyValues.of_pixels(pixels, order, np.where(inner, 1, (counts / full).clip(max=1)), 0)


def own_z_range(z: Array, sigma: Array) -> tuple[float, float]:
    """The redshifts that the catalogue spans, less what errors have scattered past its far end."""
    low, high = max(float(z.min()), 0.0), float(z.max())
    width = float(np.median(sigma[z >= np.quantile(z, 0.99)]))
    top = np.sort(z[z > high - 12 * width])
    beyond = np.arange(len(top))[::-1]
    before = len(top) - beyond - np.searchsorted(top, top - 2 * width)
    spilt = (before >= _EDGE_GALAXIES) & (beyond < _SPILL_RATIO * before)
    edge = float(top[spilt][0]) if spilt.any() else high
    return low, edge if edge > low + 2 * width else high


def ends_at(excess: Array, sigma: Array, outliers: float) -> bool:
    """Whether galaxies whose redshifts lie `excess` beyond an edge only scattered past it."""
    return bool(np.sum(excess > 2 * sigma) <= _TAIL_RATIO * np.sum(excess > 0) + outliers + 1)


def refuse_falling_density(near: int, far: int, middle: float) -> None:
    """`near` and `far` count the galaxies in two halves of the volume, which meet at `middle`."""
    if far < _PLAIN_FALL * near and near - far > _PLAIN_SIGNIFICANCE * math.sqrt(near + far):
        raise ValueError(
            f"A constant completeness does not fit this catalogue, whose density falls with "
            f"redshift: half of its volume, below z = {middle:.3g}, holds {near:,} galaxies, and "
            f"the other half {far:,}. Declare its magnitude limit with "
            "sp.completeness.MagnitudeLimit, or give a z_range in which it is uniform."
        )
