"""The part of the sky in which simulated mergers happen."""

import numpy as np

from sirenppl.data.galaxies import Galaxies
from sirenppl.data.sky import order_for, pixels_near
from sirenppl.data.sky_values import SkyValues, fullest_order, occupied_pixels
from sirenppl.hosts.extent import own_footprint

# With so many to a pixel, an empty one is no void.
_GALAXIES_PER_COARSE_PIXEL = 100
_PIXELS_PER_RADIUS = 40


def footprint_of(galaxies: Galaxies) -> SkyValues | None:
    """The pixels that hold galaxies, or None if these fill the sky."""
    finest = galaxies.sky_index[1]
    order = fullest_order(finest, _GALAXIES_PER_COARSE_PIXEL)
    if len(occupied_pixels(finest, order)[0]) == 12 * 4**order:
        return None
    shares = own_footprint(finest)
    return shares._replace(values=(shares.values > 0).astype(float))


def cap(centre: tuple[float, float], radius: float) -> SkyValues:
    """The directions within `radius` radians of (ra, dec) in degrees."""
    order = order_for(radius / _PIXELS_PER_RADIUS)
    pixels = pixels_near(*centre, radius, order, inclusive=False)
    return SkyValues.of_pixels(pixels, order, np.ones(len(pixels)), 0)
