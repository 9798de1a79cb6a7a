"""Each kind of localisation, as a likelihood over tiles of sky and nodes in ln(distance).

The likelihood is per steradian, and over a distance prior that is not normalised.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from sirenppl.data.columns import Array, Columns
from sirenppl.data.localisations import Cone, Counterpart, SkyMap
from sirenppl.data.priors import PRIOR_NAMES, chosen_prior, prior_density
from sirenppl.data.sky import (
    SQUARE_DEGREE,
    Tiles,
    cap_radius,
    order_for,
    pixel_of,
    pixels_near,
    unit_vectors,
)
from sirenppl.data.volumes import ErrorVolume
from sirenppl.likelihoods import smoothing
from sirenppl.likelihoods.sightlines.ellipsoids import Ellipsoid
from sirenppl.likelihoods.sightlines.lensed import LogGain
from sirenppl.likelihoods.sightlines.lines import NODES_PER_WIDTH, WIDEST_CELL
from sirenppl.selection import Selection

_CONE_REACH, _MAP_REACH = 40.0, 7.0
_MOST_NODES = 2000
_TAIL_REACH = 3.0


class Patch:
    """An event's likelihood.

    Attributes
    ----------
    step
        The width in ln z of cells that resolve it with two points each.
    log_profile
        ln of the likelihood, where that is the same in all its directions.
    """

    tiles: Tiles
    log_distance: Array
    step: float
    log_profile: Array | None = None

    def profiles(self, tiles: Array) -> Array:
        """The (tile, node) likelihood."""
        raise NotImplementedError


class ConePatch(Patch):
    """The tiles only sketch the cone, for its overlap with a survey."""

    log_profile: Array

    def __init__(self, cone: Cone, log_gain: LogGain) -> None:
        self.cone, self.area, scatter = cone, cone.area * SQUARE_DEGREE, cone.scatter
        reach = _CONE_REACH * scatter
        ends = -math.log1p(reach), -math.log(max(1 - reach, 1e-3))
        offsets = np.arange(*ends, min(scatter, 0.2) / NODES_PER_WIDTH)
        self.log_distance = math.log(cone.distance) + offsets
        self.step = min(0.7 * scatter / (1 + 2 * scatter), WIDEST_CELL)
        self.log_profile = -((np.expm1(-offsets) / scatter) ** 2) / 2 - self.log_distance
        self.log_profile += log_gain(np.exp(self.log_distance))
        self.log_profile -= math.log(scatter * math.sqrt(math.tau) * self.area)

    @property
    def tiles(self) -> Tiles:  # type: ignore[override]
        radius = cap_radius(self.cone.area)
        order = order_for(radius / 24)
        return Tiles.of(pixels_near(self.cone.ra, self.cone.dec, radius, order, False), order)

    def profiles(self, tiles: Array) -> Array:
        return np.exp(self.log_profile) * np.ones((len(tiles), 1))


class MapPatch(Patch):
    """A map's posterior over its distance prior. With `only`, that one tile."""

    def __init__(self, skymap: SkyMap, only: int | None = None) -> None:
        if skymap.prior is None:
            raise ValueError(
                "its map does not say which distance prior it was made with, and may not have the "
                f"usual one. Give read_skymaps a prior=, one of {PRIOR_NAMES}."
            )
        self._map, self.tiles = skymap, skymap.tiles
        used = slice(None) if only is None else [only]
        mu, sigma = skymap.distmu[used], skymap.distsigma[used]
        shares = (skymap.density * skymap.tiles.areas)[used]

        def quantile(values: Array, level: float) -> float:
            return float(np.quantile(values, level, weights=shares, method="inverted_cdf"))

        # Where r**3 times the Gaussian peaks.
        peak = (mu + np.hypot(mu, math.sqrt(12) * sigma)) / 2
        reach = _MAP_REACH if only is None else _CONE_REACH
        width = quantile(sigma / (peak + sigma), 0.02)
        nearest = quantile(np.maximum(mu - reach * sigma, peak / 100), 1e-6)
        ends = math.log(nearest), math.log(quantile(peak + reach * sigma, 1 - 1e-6))
        count = min(math.ceil(NODES_PER_WIDTH * (ends[1] - ends[0]) / width), _MOST_NODES)
        self.log_distance, self.step = np.linspace(*ends, count), min(width / 3, WIDEST_CELL)
        self._distance = np.exp(self.log_distance)
        self._log_gain = 2 * self.log_distance - np.log(
            prior_density(chosen_prior(skymap.prior), self._distance)
        )

    def log_profiles(self, tiles: Array) -> Array:
        skymap = self._map
        mu, sigma = skymap.distmu[tiles, None], skymap.distsigma[tiles, None]
        heights = (skymap.density * skymap.distnorm)[tiles, None] / sigma / math.sqrt(math.tau)
        return np.log(heights) - ((self._distance - mu) / sigma) ** 2 / 2 + self._log_gain

    def profiles(self, tiles: Array) -> Array:
        return np.exp(self.log_profiles(tiles))


class SamplePatch(Patch):
    """Posterior samples, smoothed. The masses are averaged flat in the detector frame."""

    def __init__(self, samples: Columns) -> None:
        kernel = smoothing.sky_kernel(samples)
        bandwidth = smoothing.distance_bandwidth(samples, dimensions=3)
        self.tiles, self._density = kernel.tiles, kernel.density
        self.log_distance, self._anchors = _smooth_distances(samples, bandwidth, kernel.anchor)
        self.step = min(bandwidth / 2, WIDEST_CELL)

    def profiles(self, tiles: Array) -> Array:
        return self._density[tiles] @ self._anchors


def statistic_gain(localisation: Any, selection: Selection) -> LogGain:
    snr = getattr(localisation, "snr", None)
    relative_range = selection.range_towards(centre_of(localisation))
    return lambda distance: selection.log_statistic(snr, distance / relative_range)


def centre_of(localisation: Any) -> tuple[float, float] | None:
    """The ra and dec of a cone or an error volume."""
    if isinstance(localisation, Cone | ErrorVolume):
        return localisation.ra, localisation.dec
    return None


def patch_of(localisation: Any, selection: Selection) -> Patch | Ellipsoid:
    if isinstance(localisation, Cone):
        return ConePatch(localisation, statistic_gain(localisation, selection))
    if isinstance(localisation, ErrorVolume):
        return Ellipsoid(localisation, statistic_gain(localisation, selection))
    return MapPatch(localisation) if isinstance(localisation, SkyMap) else SamplePatch(localisation)


def profile_towards(
    localisation: Any, counterpart: Counterpart, selection: Selection
) -> tuple[Array, Array, float]:
    """Nodes, ln(likelihood) and the cells' step, given the counterpart's direction.

    The likelihood is that of the distance alone: the direction's own probability is divided out.
    """
    direction = counterpart.direction
    if isinstance(localisation, Cone):
        cone = ConePatch(localisation, statistic_gain(localisation, selection))
        if direction is not None:
            cosine = unit_vectors(*direction) @ unit_vectors(localisation.ra, localisation.dec)
            if cosine < math.cos(cap_radius(localisation.area)) - 1e-15:
                raise ValueError("the counterpart lies outside the cone.")
        return cone.log_distance, cone.log_profile + math.log(cone.area), cone.step
    if isinstance(localisation, ErrorVolume):
        ellipsoid = Ellipsoid(localisation, statistic_gain(localisation, selection))
        return ellipsoid.towards(direction, counterpart.z)
    if isinstance(localisation, SkyMap):
        return _map_towards(localisation, direction)
    samples = smoothing.towards(localisation, direction)
    bandwidth = smoothing.counterpart_bandwidth(samples, counterpart.sigma_z / counterpart.z)
    nodes, profiles = _smooth_distances(samples, bandwidth, np.zeros(len(samples["prior"]), int))
    return nodes, np.log(profiles[0].clip(profiles.max() * 1e-30)), min(bandwidth, WIDEST_CELL)


def summed_profiles(patch: Patch, areas: Any) -> Array:
    """The (column, node) sums of the profiles, times a (tile, column) matrix of areas."""
    chunks = np.array_split(np.arange(areas.shape[0]), areas.shape[0] // 4096 + 1)
    return np.sum([areas[chunk].T @ patch.profiles(chunk) for chunk in chunks], axis=0)


def _map_towards(
    skymap: SkyMap, direction: tuple[float, float] | None
) -> tuple[Array, Array, float]:
    if direction is None:
        patch = MapPatch(skymap)
        profile = summed_profiles(patch, skymap.tiles.areas[:, None])[0]
        return patch.log_distance, np.log(profile.clip(1e-300)), patch.step
    (tile,) = skymap.tiles.holding(np.atleast_1d(pixel_of(*direction)))
    if tile < 0:
        raise ValueError("the map has no probability, or no distance, towards the counterpart.")
    patch = MapPatch(skymap, only=tile)
    log_profile = patch.log_profiles(np.array([tile]))[0] - math.log(skymap.density[tile])
    return patch.log_distance, log_profile, patch.step


def _smooth_distances(samples: Columns, bandwidth: float, group: Array) -> tuple[Array, Array]:
    """Nodes, and each group's likelihood at them.

    It is the posterior under a uniform density that is smoothed, so that its mean does not move.
    """
    centres = np.log(samples["luminosity_distance"]) + smoothing.sharpening(samples, bandwidth)
    tail = smoothing.tail_of(samples)
    margin = smoothing.REACH * bandwidth + _TAIL_REACH * tail.width
    nodes = np.arange(centres.min() - margin, centres.max() + margin, bandwidth / NODES_PER_WIDTH)
    weights = smoothing.euclidean_weights(samples) / len(centres)
    gather = sparse.csr_array((weights, (group, np.arange(len(group)))))
    posterior = (gather @ smoothing.gaussians(centres, nodes, bandwidth)).toarray()
    spread = smoothing.gaussians(nodes, nodes, tail.width).toarray() * (nodes[1] - nodes[0])
    posterior = (1 - tail.share) * posterior + tail.share * posterior @ spread
    return nodes, posterior * np.exp(-3 * nodes)
