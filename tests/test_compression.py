import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sirenppl.inference import compression, monte_carlo
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.progress import Phase
from sirenppl.inference.recombination import recombine
from sirenppl.likelihoods.ops.weighted_kernels import WEIGHT
from tests import helpers


@given(st.integers(0, 2**32), st.integers(1, 20), st.integers(1, 800))
def test_recombination_keeps_the_moments_on_few_points(seed, moments, count):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(moments, count)) * rng.lognormal(0, 2, count)
    rows[0] = 1
    kept, gains = recombine(rows)
    assert len(kept) <= moments
    assert (gains > 0).all()
    assert_allclose(rows[:, kept] @ gains, rows.sum(axis=1), atol=1e-8 * np.abs(rows).sum())


@pytest.fixture(scope="module")
def posterior(mock):
    def population():
        return helpers.population(alpha=pm.Normal("alpha", 3.4), peak_mean=pm.Normal("mean", 34))

    return Posterior(helpers.siren_model(*mock[:2], population, default_transform=None), None, 0)


def draws(seed):
    return np.random.default_rng(seed).normal([70, 3.4, 34], [8, 0.3, 2], (200, 3))


def test_a_subset_holds_at_draws_that_it_has_not_seen(posterior):
    subsets = compression.compress(posterior.factors(draws(0)), 0.02, Phase())
    unseen = posterior.factors(draws(1))
    exact = {points: unseen[points].sums(points.points, points.segments) for points in subsets}
    error = monte_carlo.compression_error(unseen, subsets, exact)
    assert error < 0.05
    for points, subset in subsets.items():
        assert len(subset) < len(points.points) / 5
        assert (subset[:, WEIGHT] > 0).all()

    rng, first = np.random.default_rng(0), posterior.factors(draws(0)[:1])
    random = {points: compression.thin(points, first[points], rng) for points in subsets}
    assert monte_carlo.compression_error(unseen, random, exact) > 3 * error


def test_thinning_is_unbiased(posterior):
    points, rng = posterior.point_sets[0], np.random.default_rng(0)
    factors = posterior.factors(draws(0)[:2])[points]
    sums = [factors.sums(compression.thin(points, factors.rows([0]), rng), 30) for _ in range(100)]
    miss = np.mean(sums, axis=0) - factors.sums(points.points, 30)
    assert (np.abs(miss) < 4.5 * np.std(sums, axis=0) / 10).all()


def test_monte_carlo_error_of_H0_covers_the_shift_from_a_tenth_of_the_injections(mock):
    grid = np.linspace(20, 140, 61)[:, None]

    def mean_and_error(injections):
        posterior = Posterior(
            helpers.siren_model(mock.events, injections, default_transform=None), None, 0
        )
        log_density = posterior.function([posterior.terms["gw"].sum()])(grid)[0]
        levels = np.random.default_rng(0).permutation(np.arange(200) + 0.5) / 200
        H0 = helpers.quantiles(grid[:, 0], log_density, levels)[:, None]
        points = posterior.sirens[0].sums.injections
        found = monte_carlo.moments(points, posterior.factors(H0)[points], H0, Phase())
        return H0.mean(), np.sqrt(found.mean_variance[0])

    means, errors = np.transpose(
        [mean_and_error(mock.injections.subsample(0.1, k)) for k in range(20)]
    )
    scatter = np.sqrt(np.mean((means - mean_and_error(mock.injections)[0]) ** 2))
    assert 1 / 1.5 < errors.mean() / scatter < 1.5
