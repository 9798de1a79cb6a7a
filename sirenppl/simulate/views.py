"""Views of a detection: its map, its cone and its counterpart."""

import math
from collections.abc import Iterable

import numpy as np

from sirenppl.data.columns import Columns
from sirenppl.data.localisations import Cone, Counterpart, SkyMap, half_moments
from sirenppl.data.sky import centre_of, order_for, pixels_near, unit_vectors
from sirenppl.likelihoods.smoothing import euclidean_weights
from sirenppl.simulate import directions
from sirenppl.simulate.universe import Seed

_PIXELS_PER_WIDTH = 4
_MAP_REACH = 6.0
# Twice a blob's 90% area holds 99%.
_CONE_OVER_AREA = 2
_WIDEST_CONE_SCATTER = 0.3
_MU_OVER_SIGMA = np.sinh(np.linspace(-2, 9, 2000))


def blob_map(ra: float, dec: float, area: float, mu: float, sigma: float) -> SkyMap:
    """A map with a 90% area in square degrees, and one DISTMU and DISTSIGMA."""
    kappa = directions.concentration(area)
    order = order_for(kappa**-0.5 / _PIXELS_PER_WIDTH)
    pixels = pixels_near(ra, dec, min(_MAP_REACH * kappa**-0.5, math.pi), order, inclusive=False)
    density = np.exp(kappa * (unit_vectors(*centre_of(pixels, order)) @ unit_vectors(ra, dec) - 1))
    density /= density.sum() * math.pi / 3 / 4**order
    ones = np.ones(len(pixels))
    return SkyMap(density, mu * ones, sigma * ones, uniq=pixels + 4 * 4**order)


def as_map(samples: Columns, ra: float, dec: float, area: float) -> SkyMap:
    """The map whose distance has the samples' mean and width, under the LVK's usual priors."""
    distance = samples["luminosity_distance"]
    weights = euclidean_weights(samples)
    mean = np.average(distance, weights=weights)
    scatter = math.sqrt(np.cov(distance, aweights=weights, ddof=0)) / mean
    total, first, second = half_moments(_MU_OVER_SIGMA, np.ones_like(_MU_OVER_SIGMA), 4)[2:]
    ratio = np.interp(-scatter, -np.sqrt(second * total / first**2 - 1), _MU_OVER_SIGMA)
    sigma = mean / np.interp(ratio, _MU_OVER_SIGMA, first / total)
    return blob_map(ra, dec, area, ratio * sigma, sigma)


def as_cone(samples: Columns, ra: float, dec: float, area: float) -> Cone:
    """The cone that holds 99% of the probability, with the samples' likelihood of distance.

    Its distance is such that, times the volume, its likelihood has no mean slope over the samples.
    """
    inverse = 1 / samples["luminosity_distance"]
    first, second = np.average([inverse, inverse**2], axis=1, weights=euclidean_weights(samples))
    scatter = min(math.sqrt(second / first**2 - 1), _WIDEST_CONE_SCATTER)
    distance = (first + math.sqrt(max(first**2 - 8 * scatter**2 * second, 0))) / (2 * second)
    return Cone(ra, dec, _CONE_OVER_AREA * area, distance, scatter)


def counterparts(
    names: Iterable[str], truth: Columns, sigma_z: float, random_seed: Seed
) -> dict[str, Counterpart]:
    z = np.random.default_rng(random_seed).normal(truth["z"], sigma_z)
    hosts = zip(names, z, truth["ra"], truth["dec"], strict=True)
    return {name: Counterpart(z, sigma_z, ra, dec) for name, z, ra, dec in hosts}
