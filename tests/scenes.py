"""Small catalogues and events, in the package's form and in the reference's."""

import healpy as hp
import numpy as np
import pymc as pm
from astropy.cosmology import FlatLambdaCDM
from scipy import stats

import sirenppl as sp
from tests import helpers
from tests import reference_hosts as ref

Z_RANGE, THRESHOLD = (0.02, 0.4), 1000.0
TRUTH = ref.curves(FlatLambdaCDM(70, 0.3065))


def galaxies(count, rng, error=0.0):
    """Uniform over the whole sky and through the volume, with `true_z` and a `mass`."""
    nodes = np.linspace(*Z_RANGE, 1000)
    volume = np.cumsum(ref.FIDUCIAL_VOLUME(nodes))
    z = np.interp(rng.uniform(volume[0], volume[-1], count), volume, nodes)
    return {
        "ra": rng.uniform(0, 360, count),
        "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, count))),
        "z": rng.normal(z, error),
        "sigma_z": np.full(count, error),
        "true_z": z,
        "mass": rng.lognormal(0, 1, count),
    }


def events(kind, table, count, scatter, rng, area=60.0):
    """Pairs of the package's and the reference's form, for detected events in the galaxies."""
    distance = TRUTH[0](table["true_z"])
    measured = rng.normal(distance, scatter * distance)
    rows = rng.choice(np.flatnonzero((measured < THRESHOLD) & (measured > 50)), count)
    make = {"cone": cone, "map": blob, "samples": samples, "volume": volume}[kind]
    return [make(table["ra"][k], table["dec"][k], area, measured[k], scatter, rng) for k in rows]


def cone(ra, dec, area, distance, scatter, rng):
    arguments = (
        ra,
        np.clip(dec + rng.uniform(-0.5, 0.5) * area**0.5, -90, 90),
        area,
        distance,
        scatter,
    )
    return sp.Cone(*arguments), ref.Cone(*arguments)


def blob_layers(ra, dec, area, distance, scatter, nside=64):
    """A RING map in which the distance and its error change across the blob."""
    width = np.radians((area / 14.5) ** 0.5)
    pixel_ra, pixel_dec = hp.pix2ang(nside, np.arange(12 * nside**2), lonlat=True)
    gap = ref.separation(pixel_ra, pixel_dec, ra, dec) / width
    probability = np.exp(-0.5 * gap**2) * (gap < 5)
    tilt = np.tanh(np.radians(pixel_dec - dec) / width / 3)
    mu, sigma = distance * np.exp(1.5 * scatter * tilt), scatter * distance * (1 - 0.3 * tilt)
    return probability / probability.sum(), mu, sigma


def blob(ra, dec, area, distance, scatter, rng):
    layers = blob_layers(ra, np.clip(dec + rng.normal(0, 1), -90, 90), area, distance, scatter)
    return sp.SkyMap(*layers, nest=False), ref.Map(*layers)


def samples(ra, dec, area, distance, scatter, rng, count=400):
    offsets = rng.normal(size=(count, 3))
    vectors = hp.ang2vec(ra, dec, lonlat=True) + np.radians((area / 14.5) ** 0.5) * offsets
    ra, dec = np.radians(hp.vec2ang(vectors, lonlat=True))
    distances = distance * np.exp(scatter * (0.8 * rng.normal(size=count) + 0.6 * offsets[:, 0]))
    table = {"mass_1": rng.normal(35, 2, count), "luminosity_distance": distances}
    table |= {"prior": distances**2, "ra": ra, "dec": dec}
    return table, ref.Samples(table)


def volume(ra, dec, area, distance, scatter, rng, lensing=3.0):
    """With strong correlations, and enough lensing to matter at these redshifts."""
    widths = np.array([scatter * distance, *(area / 14.5) ** 0.5 * np.array([1.5, 0.7])])
    correlation = np.array([[1, 0.6, -0.3], [0.6, 1, 0.3], [-0.3, 0.3, 1]])
    dec = np.clip(dec + rng.normal(0, widths[2] / 2), -90, 90)
    arguments = ra, dec, distance, correlation * np.outer(widths, widths), lensing
    return sp.ErrorVolume(*arguments), ref.Volume(*arguments)


def observed(pairs):
    tables = {f"event{k}": ours for k, (ours, _) in enumerate(pairs)}
    return sp.Events(tables) if isinstance(pairs[0][0], dict) else tables


def nearby_population():
    """The usual one, cut short, from which a simulation finds its events sooner."""
    usual = helpers.population()
    return sp.Population(usual.mass, usual.pairing, usual.rate, z_range=(0, 0.8))


def dark_model(hosts, observed, selection, population=None, Om0=0.3065):
    """A dark siren "gw" with H0 ~ U(20, 140). `hosts` and `Om0` may be functions."""
    with pm.Model() as model:
        H0, Om0 = pm.Uniform("H0", 20, 140), Om0() if callable(Om0) else Om0
        hosts = hosts() if callable(hosts) else hosts
        cosmology = sp.FlatLambdaCDM(H0, Om0)
        sp.DarkSiren("gw", cosmology, hosts, population, selection=selection, observed=observed)
    return model


def terms_at(model, H0s, **others):
    terms = helpers.terms_function(model)
    return np.array([terms(H0=H0, **others) for H0 in H0s])


def reference_terms(catalogue, pairs, H0s, detected, Om0=0.3065, **options):
    cosmologies = [ref.curves(FlatLambdaCDM(H0, Om0)) for H0 in H0s]
    return np.array([catalogue.terms(e, cosmologies, detected, **options) for _, e in pairs]).T


def assert_unbiased(declare, H0=67.9, Om0=0.3065):
    """At the truth, the terms' slopes in ln H0 average to zero. Returns the error of ln H0."""
    with pm.Model() as model:
        declare(sp.FlatLambdaCDM(pm.Uniform("H0", 20, 140), Om0))
    below, above = terms_at(model, H0 * np.exp([-1e-3, 1e-3]))
    assert stats.ttest_1samp(above - below, 0).pvalue > 1e-3
    return 2e-3 / np.linalg.norm(above - below)
