"""Smoothing posterior samples neither moves nor widens what they say."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import sirenppl as sp
from sirenppl.likelihoods import smoothing
from sirenppl.likelihoods.sightlines.patches import _smooth_distances
from tests import helpers, scenes


def samples_of(distance, **more):
    columns = {"mass_1": np.full(len(distance), 1.5), "luminosity_distance": distance}
    return columns | {"prior": distance**2} | more


def shift_of_many_events(draw, dimensions, truths):
    """Where the likelihood of many events with one posterior's shape peaks, in ln(distance)."""
    curves = []
    for _ in range(8):
        samples = samples_of(draw())
        bandwidth = smoothing.distance_bandwidth(samples, dimensions)
        groups = np.zeros(len(samples["prior"]), int)
        nodes, (likelihood,) = _smooth_distances(samples, bandwidth, groups)
        curves.append((nodes, np.log(likelihood + 1e-9 * likelihood.max()) + 3 * nodes))

    def loss(shift):
        return -np.mean([np.interp(np.log(truths) + shift, *curve) for curve in curves])

    return optimize.minimize_scalar(loss, bounds=(-0.05, 0.05)).x


@pytest.mark.parametrize("dimensions", [1, 3])
def test_a_skewed_posterior_stays_in_place(dimensions):
    rng = np.random.default_rng(0)

    def draw(count=4000):
        return 100 * rng.beta(5, 1.2, count) * rng.lognormal(0, 0.04, count)

    assert abs(shift_of_many_events(draw, dimensions, draw(200_000))) < 0.002


@pytest.mark.parametrize("dimensions", [1, 3])
@pytest.mark.parametrize("spin", ["lowSpin", "highSpin"])
def test_gw170817_stays_in_place(real_data, spin, dimensions):
    path = real_data / "gw170817/GW170817_GWTC-1.hdf5"
    events = sp.read_events(path, label=f"IMRPhenomPv2NRT_{spin}_posterior")
    distance = events["GW170817"]["luminosity_distance"]
    rng = np.random.default_rng(0)
    shift = shift_of_many_events(lambda: rng.permutation(distance)[:2000], dimensions, distance)
    assert abs(shift) < 0.002


@given(st.integers(0, 2**32), st.integers(1, 300), st.floats(0.002, 0.2))
def test_sharpening_is_finite_and_bounded(seed, count, bandwidth):
    rng = np.random.default_rng(seed)
    samples = samples_of(rng.lognormal(6, 0.5, count)) | {"prior": rng.lognormal(0, 3, count)}
    moves = smoothing.sharpening(samples, bandwidth)
    assert np.abs(moves).max() <= smoothing.MOST_SHARPENING * bandwidth * (1 + 1e-9)


def test_weighted_samples_say_what_resampled_ones_do():
    """The weights pick out a narrow distance, and a small part of the sky."""
    rng = np.random.default_rng(0)
    distance = rng.uniform(300, 1200, 60_000)
    ra, dec = rng.uniform(-0.2, 0.2, (2, len(distance))) + np.array([[1], [0]])
    weights = np.exp(
        -(np.log(distance / 600) ** 2 / 0.04**2 + ((ra - 1) ** 2 + dec**2) / 0.1**2) / 2
    )
    weighted = samples_of(distance, ra=ra, dec=dec) | {"prior": distance**2 / weights}
    rows = rng.choice(len(distance), 5000, p=weights / weights.sum())
    resampled = samples_of(distance[rows], ra=ra[rows], dec=dec[rows])
    H0s, widths = np.linspace(55, 85, 31), []
    for samples in (weighted, resampled):
        with pm.Model() as model:
            sp.BrightSiren(
                "gw",
                helpers.cosmology(pm.Uniform("H0", 20, 140)),
                {"a": sp.Counterpart(0.128, 0, np.degrees(1), 0)},
                selection=sp.selection.DistanceCut(3000, 0.1),
                observed=sp.Events({"a": samples}),
            )
        density = np.exp(scenes.terms_at(model, H0s)[:, 0])
        widths.append(np.cov(H0s, aweights=density, ddof=0) ** 0.5)
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


@pytest.mark.parametrize("with_masses", [False, True])
def test_a_truth_beyond_the_samples_is_unlikely_and_no_more(mock, with_masses):
    name = next(iter(mock.events))
    distance = mock.events[name]["luminosity_distance"]
    beyond = distance.max() * np.exp(np.log(distance).std())
    z = helpers.value(helpers.cosmology(70).redshift(beyond))
    with pm.Model() as model:
        sp.BrightSiren(
            "gw",
            helpers.cosmology(pm.Uniform("H0", 20, 400)),
            {name: sp.Counterpart(z, 0)},
            helpers.population() if with_masses else None,
            selection=mock.injections if with_masses else sp.selection.Ignored(),
            observed=mock.events.select(name),
        )
    terms = scenes.terms_at(model, [70, 70 * beyond / np.median(distance)])[:, 0]
    assert -15 < terms[0] - terms[1] < -4
