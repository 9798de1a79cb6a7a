"""How far a catalogue reaches, on the sky and in redshift."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from sirenppl.data.columns import Array
from sirenppl.data.sky import FINEST_AREA, Tiles
from sirenppl.data.sky_values import SkyValues, fullest_order, occupied_pixels
from sirenppl.hosts.cells import NEAREST

_GALAXIES_PER_PIXEL = 12
# A sharp edge that Gaussian errors have blurred leaves these ratios of counts: beyond the edge to
# within two widths before it, and, with room to spare, beyond two widths to beyond the edge.
_SPILL_RATIO, _TAIL_RATIO = 0.245, 0.06
_EDGE_GALAXIES = 30
# In widths of the redshifts' errors, from an edge.
_BIN_EDGES = np.array([-4, -2, 0, 2])
_SHARP_FALL = 0.5
# Far beyond an edge, over the galaxies within two widths before it.
_MOST_OUTLIERS = 2
_SHARP_EDGE_GALAXIES = 100
_TRIAL_EDGES = 5000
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
    """`RedshiftEdges.own_range` for galaxies of which nothing else is known."""
    return RedshiftEdges(z, sigma, 0.0, np.ones_like).own_range()


class RedshiftEdges:
    """Where a catalogue truly ends, judged from redshifts that errors have scattered.

    A smooth density changes by about the same factor from each bin in redshift to the next. At
    an edge the second factor is 0.3 of the first. Outliers hardly change that, declared or not.

    Parameters
    ----------
    outliers
        How many outliers are declared.
    density
        The galaxies' density in true redshift, if the catalogue went on. Under a magnitude limit
        it falls steeply by itself, and that is no edge.
    """

    def __init__(
        self, z: Array, sigma: Array, outliers: float, density: Callable[[Array], Array]
    ) -> None:
        self._z = z
        self._sigma = sigma
        self._outliers = outliers
        self._density = density
        self._width = float(np.median(sigma[z >= np.quantile(z, 0.99)]))

    def own_range(self) -> tuple[float, float]:
        """The redshifts that the catalogue spans, less what has scattered past its far end."""
        low = max(float(self._z.min()), 0.0)
        high = float(self._z.max())
        top = np.sort(self._z[self._z > high - 12 * self._width])
        beyond = np.arange(len(top))[::-1]
        before = len(top) - beyond - np.searchsorted(top, top - 2 * self._width)
        spilt = (before >= _EDGE_GALAXIES) & (beyond < _SPILL_RATIO * before)
        edge = min(float(top[spilt][0]) if spilt.any() else high, self._sharp_end)
        return low, edge if edge > low + 2 * self._width else high

    def support(self, low: float, high: float) -> tuple[float, float]:
        """The true redshifts' ends, given the range that counts. The far one may be infinite."""
        start = low if self._ends_at(low - self._z, smooth_fall=1.0) else 0.0
        if self._ends_at(self._z - high, self._smooth_fall(np.array([high]))[0]):
            return start, high
        return start, max(self._sharp_end, high)

    def _ends_at(self, excess: Array, smooth_fall: float) -> bool:
        """Whether galaxies whose redshifts lie `excess` beyond an edge only scattered past it."""
        beyond = [np.count_nonzero(excess > widths * self._sigma) for widths in _BIN_EDGES]
        if beyond[-1] <= _TAIL_RATIO * beyond[-2] + self._outliers + 1:
            return True
        inner, near, spilt = -np.diff(beyond)
        is_sharp = spilt * inner < _SHARP_FALL * smooth_fall * near**2
        return bool(is_sharp and beyond[-1] - self._outliers < _MOST_OUTLIERS * near)

    @cached_property
    def _sharp_end(self) -> float:
        """The lowest redshift at which the counts fall as at an edge; infinite if there is none."""
        ordered = np.sort(self._z)
        trials = ordered[:: len(ordered) // _TRIAL_EDGES + 1]
        bounds = trials + self._width * np.append(_BIN_EDGES, 4)[:, None]
        below = np.searchsorted(ordered, bounds, side="right")
        # Only outliers reach the fourth bin, and about as many are in the two before it.
        inner, near, spilt, outliers = np.diff(below, axis=0)
        is_end = spilt - outliers < _SPILL_RATIO * (near - outliers)
        is_end &= near - outliers >= _SHARP_EDGE_GALAXIES
        is_end &= len(ordered) - below[-2] < _MOST_OUTLIERS * near
        is_end &= spilt * inner < _SHARP_FALL * self._smooth_fall(trials) * near**2
        return float(trials[is_end][0]) if is_end.any() else math.inf

    def _smooth_fall(self, edges: Array) -> Array:
        """The second factor over the first, if the catalogue goes on past each of `edges`."""
        offsets = np.linspace(-9, 7, 33)
        errors = ndtr(_BIN_EDGES[:, None] - offsets)
        true_z = edges + self._width * offsets[:, None]
        density = self._density(true_z.clip(NEAREST)) * (true_z > 0)
        inner, near, spilt = np.diff(errors, axis=0) @ density
        return inner * spilt / np.maximum(near**2, 1e-300)


def density_falls(near: int, far: int) -> bool:
    """Whether it plainly does, from the counts in the near and the far half of a volume."""
    return far < _PLAIN_FALL * near and near - far > _PLAIN_SIGNIFICANCE * math.sqrt(near + far)


def refuse_falling_density(near: int, far: int, middle: float) -> None:
    """`near` and `far` count the galaxies in two halves of the volume, which meet at `middle`."""
    if density_falls(near, far):
        raise ValueError(
            f"A constant completeness does not fit this catalogue, whose density falls with "
            f"redshift: half of its volume, below z = {middle:.3g}, holds {near:,} galaxies, and "
            f"the other half {far:,}. Declare its magnitude limit with "
            "sp.completeness.MagnitudeLimit, or give a z_range in which it is uniform."
        )
