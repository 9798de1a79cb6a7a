"""Gaussian distance likelihoods whose width grows with redshift, through weak lensing."""

import math
from collections.abc import Callable

import numpy as np
from numba import njit

from sirenppl.data.columns import Array
from sirenppl.data.volumes import lensing_scatter
from sirenppl.fiducial import Fiducial
from sirenppl.likelihoods.ops.loops import OPTIONS
from sirenppl.likelihoods.sightlines.lines import WIDEST_CELL, Line

type LogGain = Callable[[Array], Array]
"""ln of a factor on an event's likelihood, from distances."""

PLAUSIBLE = 3.5
"""Cosmologies whose distances are off from the fiducial's by more than this are far-fetched."""
_REACH, _NODES_PER_WIDTH = 8.0, 2.5
_WIDTH_ROUNDING = 0.01
_TRIALS = np.geomspace(1, 1000, 140)


class LensedGaussians:
    """Gaussians of variance `sigma**2 + (lensing x distance)**2`, with means near `distance`.

    Attributes
    ----------
    width
        In ln(distance), of the narrowest that a plausible cosmology gives.
    typical_z
        The redshift of `distance` in the fiducial cosmology.
    """

    def __init__(
        self,
        distance: float,
        sigma: float,
        spread: float,
        lensing: float,
        log_gain: LogGain,
        z_max: float,
    ) -> None:
        """The means scatter by `spread`, in Mpc as `sigma` is. No host lies beyond `z_max`."""
        self._sigma, self._lensing, self._scatter = sigma, lensing, sigma / distance
        self.typical_z = z = float(Fiducial.of().redshift(distance * Fiducial.of().h))
        narrowest = math.hypot(self._scatter, lensing * lensing_scatter(z / 2))
        self.width = narrowest / (1 + 2 * narrowest)
        self.step = min(self.width / 2.5, WIDEST_CELL)
        # Strong lensing scatter gives the likelihood a tail towards large distances. Beyond that
        # tail, and beyond every plausible cosmology, the scatter stops growing.
        trial, widest = distance * _TRIALS, math.hypot(sigma, spread)
        trial_z = np.minimum(Fiducial.of().redshift(PLAUSIBLE * trial * Fiducial.of().h), z_max)
        reach = _REACH * np.hypot(widest, lensing * lensing_scatter(trial_z) * trial)
        last = np.flatnonzero(trial - distance < reach)[-1]
        self._last_z, nearest = trial_z[last], 1 - reach[0] / distance
        ends = max(nearest, 0.15 if nearest > -0.3 else 0.01), 1 + 1.05 * reach[last] / distance
        offsets = np.arange(math.log(ends[0]), math.log(ends[1]), self.width / _NODES_PER_WIDTH)
        self.log_distance = math.log(distance) + offsets
        self._distance = np.exp(self.log_distance)
        self._gain = np.exp(log_gain(self._distance))

    def profiles(self, weights: Array, means: Array, z: Array) -> Array:
        """The (row, node) sums of the Gaussians, for (row, mean) weights and the rows' `z`."""
        lensing = self._lensing * lensing_scatter(np.minimum(z, self._last_z))
        inputs = np.ascontiguousarray(weights), means, self._sigma, lensing, self._distance
        return _sum_gaussians(*inputs) * self._gain

    def line(self, z: Array, weights: Array, mixes: Array, mix: Array, means: Array) -> Line:
        """Points that each have one of the (mix, mean) `mixes`. Similar widths share a profile."""
        widths = np.hypot(self._scatter, self._lensing * lensing_scatter(z.clip(max=self._last_z)))
        kinds = np.round(np.log(widths) / _WIDTH_ROUNDING).astype(int) * len(mixes) + mix
        _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
        middle = np.bincount(kind, z) / np.bincount(kind)
        profiles = self.profiles(mixes[mix[first]], means, middle)
        return Line.of_profiles(z, weights, kind, profiles, self.log_distance)


@njit(cache=True, **OPTIONS)
def _sum_gaussians(
    weights: Array, means: Array, sigma: float, lensing: Array, distance: Array
) -> Array:
    sums = np.zeros((len(weights), len(distance)))
    for row in range(len(weights)):
        precision = 1 / (sigma**2 + (lensing[row] * distance) ** 2)
        for k in np.flatnonzero(weights[row]):
            for node in range(len(distance)):
                exponent = (distance[node] - means[k]) ** 2 * precision[node] / 2
                sums[row, node] += weights[row, k] * math.exp(-min(exponent, 600))
        sums[row] *= np.sqrt(precision / (2 * math.pi))
    return sums
