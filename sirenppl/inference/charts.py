"""Maps from the unit cube onto all positions, which put most of the cube where the mass is."""

from typing import NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.inference.posterior import Posterior

_QUARTILES = 4 / np.sqrt(3)
"""The distance between the quartiles of a standard coordinate."""


class Chart(NamedTuple):
    """`centre + scale @ t`, where each `t = (2u - 1) / sqrt(u (1 - u))` has heavy tails."""

    centre: Array
    scale: Array

    @classmethod
    def of_prior(cls, posterior: Posterior) -> "Chart":
        if posterior.prior_rows is None:
            return cls(posterior.start, np.eye(len(posterior.start)))
        low, middle, high = np.quantile(posterior.prior_rows, [0.25, 0.5, 0.75], axis=0)
        return cls(middle, np.diag((high - low) / _QUARTILES))

    def along(self, axis: int, unit: Array) -> Array:
        """One coordinate, for a chart that is not turned."""
        return self.centre[axis] + self.scale[axis, axis] * standard(unit)

    def positions(self, cube: Array) -> Array:
        return self.centre + standard(cube) @ self.scale.T

    def log_volume(self, cube: Array) -> Array:
        """ln of the volume of positions for each unit of the cube's."""
        return np.sum(log_stretch(cube), axis=-1) + np.linalg.slogdet(self.scale)[1]


def standard(u: Array) -> Array:
    return (2 * u - 1) / np.sqrt(u * (1 - u))


def unit(t: Array) -> Array:
    """The inverse of `standard`."""
    return 0.5 + t / np.hypot(t, 2) / 2


def log_stretch(u: Array) -> Array:
    """ln of the slope of `standard`."""
    return -1.5 * np.log(u * (1 - u)) - np.log(2)
