"""The dark-siren likelihood, galaxy by galaxy, in NumPy and astropy.

It shares no code with the package. An event is a function from (ra, dec, distance) to its
likelihood per steradian, with `near(ra, dec)` to skip far galaxies and `sky()` for quadrature.
"""

import astropy.units as u
import healpy as hp
import numpy as np
from astropy.coordinates import SkyCoord, angular_separation
from astropy.cosmology import FlatLambdaCDM
from scipy import stats
from scipy.interpolate import CubicSpline

from tests.reference import PLANCK15_LAL

Z = np.geomspace(1e-6, 30, 2000)


def normal(x, mean, sigma):
    return np.exp(-0.5 * ((x - mean) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def mixture(x, mean, kernels):
    return sum(share * normal(x, mean, width) for share, width in kernels)


def curves(cosmology):
    """The luminosity distance in Mpc, and dV/dz per steradian in (Mpc/h)^3."""
    distance = cosmology.luminosity_distance(Z).value
    volume = cosmology.differential_comoving_volume(Z).value * cosmology.h**3
    splines = [CubicSpline(np.log(Z), np.log(values)) for values in (distance, volume)]
    return [lambda z, spline=spline: np.exp(spline(np.log(z))) for spline in splines]


FIDUCIAL_DISTANCE, FIDUCIAL_VOLUME = curves(PLANCK15_LAL)


def separation(ra, dec, other_ra, other_dec):
    return angular_separation(*map(np.radians, (ra, dec, other_ra, other_dec)))


def distance_cut(threshold, scatter):
    return lambda z, d: stats.norm.cdf(threshold, d, scatter * d)


class Cone:
    def __init__(self, ra, dec, area, distance, scatter):
        self.ra, self.dec, self.distance, self.scatter = ra, dec, distance, scatter
        self.area = area * np.radians(1) ** 2

    def near(self, ra, dec):
        return np.cos(separation(ra, dec, self.ra, self.dec)) >= 1 - self.area / (2 * np.pi)

    def sky(self):
        return np.array([self.ra]), np.array([self.dec]), self.area

    def __call__(self, ra, dec, d):
        return normal(self.distance, d, self.scatter * d) / self.area


class Map:
    """A flat map in RING order, under a prior of distance squared."""

    def __init__(self, probability, mu, sigma):
        self.nside, self.probability = hp.npix2nside(len(mu)), probability
        self.mu, self.sigma = mu, sigma
        self.norm = 1 / (
            (mu**2 + sigma**2) * stats.norm.cdf(mu / sigma) + mu * sigma * normal(mu / sigma, 0, 1)
        )

    def near(self, ra, dec):
        return self.probability[hp.ang2pix(self.nside, ra, dec, lonlat=True)] > 1e-14

    def sky(self):
        pixels = np.flatnonzero(self.probability > 1e-14)
        return *hp.pix2ang(self.nside, pixels, lonlat=True), hp.nside2pixarea(self.nside)

    def __call__(self, ra, dec, d):
        pixel = hp.ang2pix(self.nside, ra, dec, lonlat=True)[:, None]
        height = self.probability[pixel] / hp.nside2pixarea(self.nside) * self.norm[pixel]
        return height * normal(d, self.mu[pixel], self.sigma[pixel])


def sharpened(x, weights, h):
    """The kernels' centres: half a mean shift, then four steps of expectation maximisation."""

    def mean_shifted(at, by):
        kernels = normal(at[:, None], x, h) * by
        return kernels @ x / kernels.sum(axis=1)

    centres = (x + mean_shifted(x, weights)) / 2
    for _ in range(4):
        centres = mean_shifted(centres, weights / (normal(x[:, None], centres, h) @ weights))
    return centres


class Samples:
    """The documented kernel estimate of posterior samples, sample by sample."""

    def __init__(self, table):
        ra, dec = np.degrees(table["ra"]), np.degrees(table["dec"])
        distance = table["luminosity_distance"]
        self.weights = weights = distance**2 / table["prior"] / len(ra)
        count = weights.sum() ** 2 / np.sum(weights**2)
        levels = (np.arange(round(count)) + 0.5) / round(count)
        rows = np.unique(np.searchsorted(np.cumsum(weights) / weights.sum(), levels))
        probes = rows[:: max(len(rows) // 500, 1), None]
        gaps = np.sort(separation(ra[probes], dec[probes], ra[rows], dec[rows]), axis=1)
        self.width = np.median(2 * np.sin(gaps[:, int(len(rows) ** 0.5) - 1] / 2))
        self.nside = 2 ** round(np.log2(np.sqrt(np.pi / 3) / (1.2 * self.width)))
        self.ra, self.dec = self._snap(ra, dec)
        x = np.log(distance)
        deviation = np.average((x - np.average(x, weights=weights)) ** 2, weights=weights) ** 0.5
        low, high = np.quantile(x, [0.25, 0.75], weights=weights, method="inverted_cdf")
        self.bandwidth = 0.8 * min(deviation, (high - low) / 1.349) * count ** (-1 / 7)
        self.log_distance = sharpened(x, weights, self.bandwidth)
        share = min(4 / count, 0.05)
        self.kernels = (1 - share, self.bandwidth), (share, np.hypot(self.bandwidth, deviation))
        self.stretch = np.exp(self.log_distance - x)
        self.centre = hp.vec2ang(hp.ang2vec(ra, dec, lonlat=True).mean(axis=0), lonlat=True)
        self.radius = separation(ra, dec, *self.centre).max() + 6 * self.width
        *pixels, area = self.sky()
        self.norms = 1.0
        self.norms = self.sky_kernel(*pixels).sum(axis=0) * area

    def _snap(self, ra, dec):
        return hp.pix2ang(self.nside, hp.ang2pix(self.nside, ra, dec, lonlat=True), lonlat=True)

    def near(self, ra, dec):
        return separation(ra, dec, *self.centre) < self.radius

    def sky(self):
        pixels = hp.query_disc(self.nside, hp.ang2vec(*self.centre, lonlat=True)[0], self.radius)
        return *hp.pix2ang(self.nside, pixels, lonlat=True), hp.nside2pixarea(self.nside)

    def sky_kernel(self, ra, dec):
        """(direction, sample)."""
        ra, dec = self._snap(ra, dec)
        gaps = separation(ra[:, None], dec[:, None], self.ra, self.dec)
        kernel = np.exp(-0.5 * (2 * np.sin(gaps / 2) / self.width) ** 2) * (gaps < 4 * self.width)
        return kernel / self.norms

    def __call__(self, ra, dec, d):
        weights = self.sky_kernel(ra, dec) * self.weights
        if d.shape[0] == 1:
            return weights @ mixture(np.log(d), self.log_distance[:, None], self.kernels) / d**3
        kernels = mixture(np.log(d), self.log_distance, self.kernels)
        return np.sum(weights * kernels, axis=1, keepdims=True) / d**3


class Catalogue:
    """Hosts with the completeness `fraction * shape(z, ra, dec)`; no fraction means complete.

    `prior(rows, z)` is a galaxy's redshift prior over the volume, and `gain(rows, z)` a factor on
    its weight. With `per_cone`, each cone has its own mean density. Redshifts are either all
    exact or all noisy.
    """

    def __init__(
        self,
        galaxies,
        z_range,
        fraction=None,
        *,
        weights=1.0,
        shape=None,
        prior=None,
        gain=None,
        per_cone=True,
        step=0.004,
        sky_nside=1,
    ):
        self.galaxies, self.z_range, self.fraction = galaxies, z_range, fraction
        self.weights, self.per_cone = weights * np.ones(len(galaxies["z"])), per_cone
        self.prior, self.gain = (f or (lambda rows, z: 1.0) for f in (prior, gain))
        self.shape = shape or (lambda z, ra, dec: np.ones((len(ra), 1)))
        self.all_sky = hp.pix2ang(sky_nside, np.arange(12 * sky_nside**2), lonlat=True)
        even = np.exp(np.arange(np.log(1e-4), np.log(10), step))
        edges = np.unique([*even, 10, *np.clip(z_range, 1e-4, 10)])
        self.z, self.dz = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        self.inside = (self.z > z_range[0]) & (self.z < z_range[1])
        chunks = np.array_split(np.arange(len(self.weights)), len(self.weights) // 2000 + 1)
        self.everything = self.collapse([self.posteriors(rows) for rows in chunks])

    def posteriors(self, rows):
        """Redshifts, and each galaxy's weight at them."""
        measured, sigma = (self.galaxies[name][rows, None] for name in ("z", "sigma_z"))
        if not self.galaxies["sigma_z"].any():
            return measured, self.weights[rows, None] * self.gain(rows, measured)
        z = self.z[None, self.inside]
        likelihood = normal(measured, z, sigma)
        if "outlier_fraction" in self.galaxies:
            share, wide = (self.galaxies[f"outlier_{k}"][rows, None] for k in ("fraction", "sigma"))
            likelihood = (1 - share) * likelihood + share * normal(measured, z, wide)
        posterior = likelihood * FIDUCIAL_VOLUME(z) * self.prior(rows, z) * self.dz[self.inside]
        posterior /= posterior.sum(axis=1, keepdims=True)
        return z, self.weights[rows, None] * posterior * self.gain(rows, z)

    def collapse(self, parts):
        if self.galaxies["sigma_z"].any():
            return parts[0][0].ravel(), sum(weights.sum(axis=0) for _, weights in parts)
        return tuple(np.concatenate(arrays).ravel() for arrays in zip(*parts, strict=True))

    def covered(self, ra, dec):
        return self.fraction * self.shape(self.z, ra, dec) * self.inside

    def terms(self, event, cosmologies, detected, rate=lambda z: 1.0, split=False):
        """ln Z - ln beta for each pair of `curves`; with `split`, each galaxy's share of Z."""
        rows = np.flatnonzero(event.near(self.galaxies["ra"], self.galaxies["dec"]))
        z, weights = self.posteriors(rows)
        ra, dec, area = event.sky()
        is_cone, results = isinstance(event, Cone), []
        region_z, region = self.collapse([(z, weights)]) if is_cone else self.everything
        sky = ((ra, dec), area) if is_cone else (self.all_sky, 4 * np.pi)
        at = getattr(event, "at", lambda ra, dec, d, z: event(ra, dec, d))
        for distance, volume in cosmologies:
            likelihood = at(self.galaxies["ra"][rows], self.galaxies["dec"][rows], distance(z), z)
            by_galaxy = np.sum(weights * likelihood * rate(z) / (1 + z), axis=1)
            beta = np.sum(
                region * detected(region_z, distance(region_z)) * rate(region_z) / (1 + region_z)
            )
            evidence = 0.0
            if self.fraction is not None:
                shells = volume(self.z) * self.dz
                if is_cone and self.per_cone:
                    scale = area * self.covered(ra, dec)[0] @ shells / region.sum()
                else:
                    mean = self.covered(*self.all_sky).mean(axis=0)
                    scale = 4 * np.pi * mean @ shells / self.everything[1].sum()
                shells = shells * rate(self.z) / (1 + self.z)
                missing = (1 - self.covered(ra, dec)) * at(ra, dec, distance(self.z)[None], self.z)
                by_galaxy, evidence = scale * by_galaxy, area * np.sum(missing @ shells)
                missing = 1 - self.covered(*sky[0]).mean(axis=0)
                beta = scale * beta + sky[1] * missing * detected(self.z, distance(self.z)) @ shells
            evidence += by_galaxy.sum()
            results.append(
                (rows, by_galaxy / evidence) if split else np.log(evidence / beta * sky[1])
            )
        return results


def lensing(z):
    return 0.5 * 0.066 * ((1 - (1 + z) ** -0.25) / 0.25) ** 1.8


class Volume:
    """A Gaussian in (distance, ra x cos dec, dec), on the plane that touches the sphere there."""

    def __init__(self, ra, dec, distance, covariance, scale=1.0, gain=lambda d: 1.0):
        self.centre, self.distance = SkyCoord(ra, dec, unit="deg"), distance
        self.covariance, self.scale, self.gain = np.array(covariance), scale, gain

    def offsets(self, ra, dec):
        points = SkyCoord(ra, dec, unit="deg")
        gap, angle = self.centre.separation(points).rad, self.centre.position_angle(points).rad
        return np.degrees(2 * np.sin(gap / 2)) * np.array([np.sin(angle), np.cos(angle)])

    def near(self, ra, dec):
        widest = np.radians(np.trace(self.covariance[1:, 1:]) ** 0.5)
        return separation(ra, dec, self.centre.ra.deg, self.centre.dec.deg) < 9 * widest

    def sky(self):
        white = np.reshape(np.meshgrid(*[np.linspace(-6, 6, 21)] * 2), (2, -1))
        root = np.radians(np.linalg.cholesky(self.covariance[1:, 1:]))
        east, north = root @ white
        gap = 2 * np.arcsin(np.hypot(east, north) / 2)
        points = self.centre.directional_offset_by(np.arctan2(east, north) * u.rad, gap * u.rad)
        return points.ra.deg, points.dec.deg, np.linalg.det(root) * 0.6**2

    def at(self, ra, dec, d, z):
        """The inverse of the 3 x 3 covariance with lensing, by the Sherman-Morrison formula."""
        inverse, extra = np.linalg.inv(self.covariance), (self.scale * lensing(z) * d) ** 2
        residual = [d - self.distance, *self.offsets(ra, dec)[:, :, None]]
        pulls = [sum(inverse[i, j] * residual[j] for j in range(3)) for i in range(3)]
        growth = 1 + extra * inverse[0, 0]
        square = (
            sum(r * p for r, p in zip(residual, pulls, strict=True))
            - extra * pulls[0] ** 2 / growth
        )
        norm = np.sqrt((2 * np.pi) ** 3 * np.linalg.det(self.covariance) * growth)
        return np.exp(-square / 2) / norm * np.degrees(1) ** 2 * self.gain(d)


def list_integrand(folder, H0, Om0):
    """Redshifts, the distance likelihood, the hosts' (z, host) kernels, and their weights."""
    event, hosts = np.loadtxt(folder / "ID.dat"), np.loadtxt(folder / "ERRORBOX.dat")
    z = np.linspace(event[8], event[9], 3000)
    d = curves(FlatLambdaCDM(H0, Om0))[0](z)
    likelihood = normal(event[1], d, np.hypot(event[2] * event[1], lensing(z) * d))
    return (
        z,
        likelihood,
        normal(z[:, None], hosts[:, 2], 0.0023 * (1 + hosts[:, 2])),
        hosts[:, 4],
    )


def conventional_list(folder, H0, Om0):
    z, likelihood, kernels, weights = list_integrand(folder, H0, Om0)
    return np.log(np.trapezoid(likelihood * (kernels @ weights), z))
