"""Directions in degrees, and areas as ranges of the finest nested HEALPix pixels.

A pixel of any order is one such range, so tiles of mixed sizes and sorted galaxies meet by
bisection. healpy is slow to import, so each function imports it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.columns import Array

FINEST_ORDER = 29
FINEST_COUNT = 12 * 4**FINEST_ORDER
FINEST_AREA = 4 * math.pi / FINEST_COUNT
SQUARE_DEGREE = math.radians(1) ** 2
MAX_FLAT_ORDER = 12


class Tiles(NamedTuple):
    """Rising, disjoint ranges of the finest pixels."""

    start: Array
    stop: Array

    @classmethod
    def of(cls, pixels: Array, order: Any) -> "Tiles":
        size = np.int64(4) ** (FINEST_ORDER - order)
        return cls(pixels * size, (pixels + 1) * size)

    @classmethod
    def whole_sky(cls) -> "Tiles":
        return cls(np.array([0]), np.array([FINEST_COUNT]))

    @property
    def areas(self) -> Array:
        """In steradians."""
        return (self.stop - self.start) * FINEST_AREA

    def holding(self, finest: Array) -> Array:
        """The tile of each of the finest pixels, or -1."""
        tile = np.searchsorted(self.start, finest, side="right") - 1
        return np.where(finest < self.stop[tile], tile, -1)


def pixel_of(ra: Any, dec: Any, order: int = FINEST_ORDER) -> Array:
    import healpy

    return healpy.ang2pix(2**order, ra, np.clip(dec, -90, 90), nest=True, lonlat=True)


def centre_of(pixels: Array, order: Any) -> tuple[Array, Array]:
    import healpy

    return healpy.pix2ang(2**order, pixels, nest=True, lonlat=True)


def unit_vectors(ra: Any, dec: Any) -> Array:
    """With the three components along the last axis."""
    ra, dec = np.radians(ra), np.radians(dec)
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def pixels_near(ra: float, dec: float, radius: float, order: int, inclusive: bool) -> Array:
    """The pixels whose centres lie within `radius` radians, or all that reach that far."""
    import healpy

    found = healpy.query_disc(2**order, unit_vectors(ra, dec), radius, inclusive, nest=True)
    return np.sort(found)


def order_for(side: float) -> int:
    """The order whose pixels are nearest to `side` radians across."""
    return min(max(round(math.log2(math.sqrt(math.pi / 3) / side)), 0), FINEST_ORDER - 3)


def cap_radius(area: float) -> float:
    """The opening angle in radians of a cone of `area` square degrees."""
    return 2 * math.asin(min(math.sqrt(area * SQUARE_DEGREE / (4 * math.pi)), 1))


def flat_order(count: int, what: str) -> int:
    """The order of a flat map of `count` pixels."""
    order = round(math.log(max(count, 12) / 12, 4))
    if count != 12 * 4**order or order > MAX_FLAT_ORDER:
        raise ValueError(
            f"{what} has {count:,} pixels. A HEALPix map has 12 x NSIDE^2, where NSIDE is a "
            f"power of two up to {2**MAX_FLAT_ORDER}."
        )
    return order


def nested_from_ring(pixels: Array, order: int) -> Array:
    import healpy

    return healpy.ring2nest(2**order, pixels)


def direction_of(vectors: Array) -> tuple[Array, Array]:
    """The inverse of `unit_vectors`."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def tangent_axes(ra: Any, dec: Any) -> Array:
    """The unit vectors towards a direction, to its east and to its north, as rows."""
    return unit_vectors(np.array([ra, ra + 90, ra]), np.array([dec, 0 * dec, dec + 90]))


def project(vectors: Array, axes: Array) -> Array:
    """(east, north) offsets in radians, in the equal-area projection about `axes[0]`."""
    local = vectors @ axes.T
    return local[..., 1:] * np.sqrt(2 / np.maximum(1 + local[..., :1], 1e-300))


def deproject(offsets: Array, axes: Array) -> Array:
    """The inverse of `project`."""
    square = np.sum(offsets**2, axis=-1, keepdims=True)
    return np.concatenate([1 - square / 2, offsets * np.sqrt(1 - square / 4)], axis=-1) @ axes
