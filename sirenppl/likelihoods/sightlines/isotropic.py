"""Each event's line of sight through the hosts' mean over the sky, for `GivenDistance`."""

import math

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.hosts.sky_zones import SkyZones
from sirenppl.likelihoods.sightlines.ellipsoids import Ellipsoid
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.patches import ConePatch, Patch, summed_profiles
from sirenppl.likelihoods.sightlines.reduction import Reduction


class IsotropicLines:
    """Makes the lines whose sum is an event's own beta."""

    def __init__(self, reduction: Reduction, zones: SkyZones) -> None:
        self._reduction = reduction
        self._zones = zones
        self._points: dict[float, list[tuple[Array, Array]]] = {}

    def of(self, patch: Patch | Ellipsoid) -> list[Line]:
        """One line for each layer, with the event's likelihood summed over its directions."""
        if isinstance(patch, Ellipsoid):
            gaussians = patch.gaussians(self._reduction.z_range[1])
            shares, means = patch.by_limit(None)
            return [
                gaussians.line(z, weights, shares, np.zeros(len(z), int), means)
                for z, weights in self._hosts(gaussians.step)
            ]
        if isinstance(patch, ConePatch):
            log_profile = patch.log_profile + math.log(patch.area)
        else:
            profile = summed_profiles(patch, patch.tiles.areas[:, None])[0]
            log_profile = np.log(profile.clip(profile.max() * 1e-280))
        return [
            Line.sharing(z, weights, log_profile, patch.log_distance)
            for z, weights in self._hosts(patch.step)
        ]

    def _hosts(self, step: float) -> list[tuple[Array, Array]]:
        """Each layer's redshifts and weights, in cells no wider than `step`."""
        # Rounded, so that the whole catalogue is summed only a few times.
        step = 2.0 ** math.floor(math.log2(step))
        if step not in self._points:
            self._points[step] = self._averaged(step)
        return self._points[step]

    def _averaged(self, step: float) -> list[tuple[Array, Array]]:
        reduction = self._reduction
        zones = self._zones
        by_zone = zones.rates * zones.sky_fraction
        points = []
        if reduction.hosts:
            edges = reduction.edges(step)
            moments = np.einsum("wzcp,z->wcp", zones.moments(reduction.hosts, edges), by_zone)
            galaxies = reduction.points(edges, moments / reduction.totals()[:, None, None])
            points = list(zip(*galaxies, strict=True))
        shares = by_zone @ zones.shares(reduction.hosts)
        for layer in range(len(points), len(reduction.layers)):
            z, sizes, density = reduction.spread(layer, step)
            points.append((z, sizes * (shares @ density)))
        return points
