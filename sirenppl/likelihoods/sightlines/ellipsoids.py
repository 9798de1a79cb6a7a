"""The hosts of a Gaussian error volume.

Given a direction, the distance is Gaussian about a mean that depends on it. So the galaxies are
grouped by that mean, where a map's are grouped by pixel.
"""

import math

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.data.sky import (
    Tiles,
    centre_of,
    deproject,
    direction_of,
    order_for,
    pixel_of,
    pixels_near,
    project,
    tangent_axes,
    unit_vectors,
)
from sirenppl.data.volumes import ErrorVolume
from sirenppl.hosts.cells import redshifts_at, share_out, two_point_rule
from sirenppl.hosts.hosts import Hosts
from sirenppl.hosts.weighting import GALAXY_REACH
from sirenppl.likelihoods.sightlines.lensed import PLAUSIBLE, LensedGaussians, LogGain
from sirenppl.likelihoods.sightlines.lines import WIDEST_CELL, Line

# In standard deviations on the sky. Among many galaxies, those beyond the first add nothing.
_DENSE_REACH, _SPARSE_REACH, _DENSE = 5.0, 8.0, 3000
_COARSER = 3
_QUADRATURE_STEP = 0.25


class Ellipsoid:
    """An error volume, in sky coordinates that are white and whose first axis moves the mean."""

    def __init__(self, volume: ErrorVolume, log_gain: LogGain) -> None:
        self._volume, self._axes = volume, tangent_axes(volume.ra, volume.dec)
        root = np.linalg.cholesky(volume.covariance[1:, 1:])
        trend = np.linalg.solve(root, volume.covariance[0, 1:])
        angle, self._spread = math.atan2(trend[1], trend[0]), math.hypot(*trend)
        cos, sin = math.cos(angle), math.sin(angle)
        self._root = np.radians(root @ [[cos, -sin], [sin, cos]])
        self._sigma = math.sqrt(volume.covariance[0, 0] - self._spread**2)
        self._height = 1 / (math.tau * abs(np.linalg.det(self._root)))
        self._log_gain = log_gain

    def gaussians(self, z_max: float) -> LensedGaussians:
        """The likelihoods in distance, for hosts up to a redshift."""
        volume = self._volume
        widths = self._sigma, self._spread, volume.lensing
        return LensedGaussians(volume.distance, *widths, self._log_gain, z_max)

    def white(self, vectors: Array) -> Array:
        return project(vectors, self._axes) @ np.linalg.inv(self._root).T

    def mean_towards(self, white: Array) -> Array:
        return self._volume.distance + self._spread * white[..., 0]

    def within(self, hosts: Hosts, reach: float) -> tuple[Array, Array]:
        """The galaxies within so many standard deviations, and their white coordinates."""
        widest, narrowest = np.linalg.svd(self._root)[1]
        order = order_for(max(narrowest, widest / 8))
        side = math.sqrt(math.pi / 3) / 2**order
        pixels = pixels_near(self._volume.ra, self._volume.dec, reach * widest * 1.1, order, True)
        gaps = np.linalg.norm(self.white(unit_vectors(*centre_of(pixels, order))), axis=1)
        members, _ = hosts.in_tiles(Tiles.of(pixels[gaps < reach + 1.2 * side / narrowest], order))
        white = self.white(hosts.directions[members])
        keep = np.einsum("gk,gk->g", white, white) < reach**2
        return members[keep], white[keep]

    def find(self, hosts: Hosts) -> tuple[Array, Array, Array, Array]:
        """Galaxies, their likelihood per steradian, and their index among the distinct means.

        The more galaxies there are, the more coarsely the means can be rounded.
        """
        members, white = self.within(hosts, _DENSE_REACH)
        if len(members) < _DENSE:
            members, white = self.within(hosts, _SPARSE_REACH)
        step = self._sigma * np.clip(len(members) / 3e5, 0.002, 0.2)
        slots = np.round(self._spread / step * white[:, 0]).astype(int)
        slots -= (lowest := slots.min(initial=0))
        is_used = np.bincount(slots) > 0
        means = self._volume.distance + step * (np.flatnonzero(is_used) + lowest)
        heights = self._height * np.exp(-np.einsum("gk,gk->g", white, white) / 2)
        return members, heights, (np.cumsum(is_used) - 1)[slots], means

    def galaxy_lines(self, hosts: Hosts, breaks: tuple[float, ...]) -> list[Line]:
        """For each weighting. Two points in each cell share the galaxies of each mean."""
        members, heights, group, means = self.find(hosts)
        gaussians = self.gaussians(hosts.z_range[1])
        edges = self._edges(hosts, gaussians.step, breaks)
        z, sigma, *_ = hosts.sample.redshifts
        if not len(hosts.sample.redshifts.outlier_fraction) and len(members) < _DENSE:
            nearest = np.min(z[members] - GALAXY_REACH * sigma[members], initial=edges[-2])
            edges = edges[np.clip(np.searchsorted(edges, nearest) - 1, 0, len(edges) - 2) :]
        lines = []
        for weighting in hosts.weightings:
            moments = weighting.moments(members, edges, group, len(means), heights)
            positions, sizes = two_point_rule(moments.sum(axis=0))
            cells = np.flatnonzero(sizes.any(axis=1))
            at = redshifts_at(edges, positions)[cells]
            lower, upper = (
                gaussians.profiles(weights, means, at[:, k])
                for k, weights in enumerate(share_out(positions[cells], *moments[:, cells, :2].T))
            )
            lines.append(Line.of_pairs(at, lower, upper, gaussians.log_distance))
        return lines

    def towards(
        self, direction: tuple[float, float] | None, z: float
    ) -> tuple[Array, Array, float]:
        """Nodes, ln(likelihood) of the distance and the cells' step, for a known host."""
        weights, means = self.by_limit(None)
        if direction is not None:
            white = self.white(unit_vectors(*direction)[None])
            if np.linalg.norm(white) > _SPARSE_REACH:
                raise ValueError("the counterpart lies outside the error volume.")
            weights, means = np.ones((1, 1)), self.mean_towards(white)
        gaussians = self.gaussians(z)
        profile = gaussians.profiles(weights, means, np.array([z]))[0]
        return gaussians.log_distance, np.log(profile.clip(1e-300)), gaussians.step

    def by_limit(self, hosts: Hosts | None) -> tuple[Array, Array]:
        """The (limit, mean) probability of the directions at each survey limit; and the means."""
        step = min(_QUADRATURE_STEP, self._sigma / max(self._spread, 1e-300))
        along, across = (np.arange(s / 2 - 6, 6, s) for s in (step, _QUADRATURE_STEP))
        white = np.stack(np.meshgrid(along, across), axis=-1)
        weights = np.exp(-np.sum(white**2, axis=-1) / 2)
        weights /= weights.sum()
        if hosts is None:
            return weights.sum(axis=0)[None], self.mean_towards(white[0])
        offsets = (white @ self._root.T).clip(-1.4, 1.4)
        level, covered = hosts.survey.at(pixel_of(*direction_of(deproject(offsets, self._axes))))
        shares = np.zeros((len(hosts.survey.limits), len(along)))
        np.add.at(shares, (level, np.arange(len(along))), weights * covered)
        shares[0] += np.sum(weights * (1 - covered), axis=0)
        return shares, self.mean_towards(white[0])

    def _edges(self, hosts: Hosts, step: float, breaks: tuple[float, ...]) -> Array:
        """Cells, which are wider at redshifts that only a far-fetched cosmology would select."""
        fiducial = hosts.fiducial
        near, far = fiducial.redshift(
            self._volume.distance * fiducial.h * PLAUSIBLE ** np.array([-1, 1])
        )
        fine, coarse = hosts.edges(step), hosts.edges(min(_COARSER * step, WIDEST_CELL), breaks)
        fine = fine[(fine > near) & (fine < far)]
        ends = coarse[(coarse <= near) | (coarse >= far) | np.isin(coarse, breaks)]
        return np.unique([coarse[0], *fine, *ends, coarse[-1]])
