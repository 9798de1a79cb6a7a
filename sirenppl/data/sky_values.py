"""Functions on the sky that are constant over runs of nested pixels."""

from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.data.sky import FINEST_COUNT, FINEST_ORDER, Tiles, flat_order, nested_from_ring

_FINEST_USEFUL_ORDER = 16


class SkyValues(NamedTuple):
    """`values[k]` holds from the finest pixel `starts[k]` up to the next start."""

    starts: Array
    values: Array

    @classmethod
    def uniform(cls, value: float) -> "SkyValues":
        return cls(np.zeros(1, np.int64), np.array([value], float))

    @classmethod
    def of_pixels(cls, pixels: Array, order: int, values: Array, elsewhere: float) -> "SkyValues":
        """From values at rising nested pixels."""
        tiles = Tiles.of(pixels, order)
        starts = np.union1d(np.append(0, tiles.start), tiles.stop[tiles.stop < FINEST_COUNT])
        found = np.append(values, elsewhere)[tiles.holding(starts)]
        changes = np.append(True, found[1:] != found[:-1])
        return cls(starts[changes], found[changes])

    @classmethod
    def from_ring(cls, values: Any, what: str) -> "SkyValues":
        values = np.ma.filled(np.ma.asarray(values, float), np.nan)
        order, pixels = flat_order(values.size, what), np.arange(values.size)
        nested = np.empty(values.size)
        nested[nested_from_ring(pixels, order)] = values.ravel()
        return cls.of_pixels(pixels, order, nested, np.nan)

    def at(self, finest: Array) -> Array:
        return self.values[np.searchsorted(self.starts, finest, side="right") - 1]


def occupied_pixels(finest: Array, order: int) -> tuple[Array, Array]:
    """The pixels that hold any of the rising finest pixels, and how many each holds."""
    pixels = finest >> 2 * (FINEST_ORDER - order)
    firsts = np.flatnonzero(np.diff(pixels, prepend=-1))
    return pixels[firsts], np.diff(firsts, append=len(pixels))


def fullest_order(finest: Array, count: float) -> int:
    """The finest order at which the occupied pixels hold `count` points on average."""
    for order in range(_FINEST_USEFUL_ORDER):
        if len(finest) < count * len(occupied_pixels(finest, order + 1)[0]):
            return order
    return _FINEST_USEFUL_ORDER
