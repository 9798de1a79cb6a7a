"""Noisy directions."""

import math

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.data.sky import SQUARE_DEGREE, direction_of, tangent_axes

# Far wider than any real localisation, a blob would no longer hold 90% in its stated area.
MAX_AREA = 10_000.0


def concentration(area: float) -> float:
    """Of the von Mises-Fisher distribution whose 90% region has `area` square degrees."""
    return math.tau * math.log(10) / (area * SQUARE_DEGREE)


def blurred(
    ra: float, dec: float, area: float, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws about a direction, of which 90% lie within `area` square degrees."""
    kappa = concentration(area)
    return _around(ra, dec, -np.log1p(rng.random(count) * math.expm1(-2 * kappa)) / kappa, rng)


def within(
    ra: float, dec: float, area: float, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws that fill a cone of `area` square degrees about a direction."""
    return _around(ra, dec, rng.random(count) * area * SQUARE_DEGREE / math.tau, rng)


def _around(ra: float, dec: float, versine: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Directions in degrees, at angles from (ra, dec) whose 1 - cos is given."""
    turn, sine = rng.uniform(0, math.tau, len(versine)), np.sqrt(versine * (2 - versine))
    local = np.column_stack([1 - versine, sine * np.cos(turn), sine * np.sin(turn)])
    return direction_of(local @ tangent_axes(ra, dec))
