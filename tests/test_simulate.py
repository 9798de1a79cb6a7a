import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import sirenppl as sp
from sirenppl.simulate.sources import Masses, Sources
from tests import helpers, reference
from tests.helpers import PEAK

MASSES = reference.tapered_pairing(
    reference.power_law_peak(**PEAK), 1.1, PEAK["m_min"], PEAK["delta_m"]
)
TRUTH = reference.FIDUCIAL, MASSES, reference.madau_dickinson(2.7, 2.9, 1.9)


@pytest.fixture(scope="module")
def large():
    return sp.simulate.catalogue(
        helpers.cosmology(),
        helpers.population(),
        1500,
        samples=300,
        injections=150_000,
        random_seed=0,
    )


def test_neutron_star_ranges_match_the_design_values():
    mass = np.array([1.4])
    assert sp.simulate.Detector("O4").horizon(mass, mass) / 2.264 == pytest.approx(190, rel=0.05)
    assert sp.simulate.Detector("O5").horizon(mass, mass) / 2.264 == pytest.approx(380, rel=0.05)


@pytest.mark.parametrize(
    ("name", "file"), [("O4", "aLIGO_O4_high_asd.txt"), ("O5", "Aplus_asd.txt")]
)
def test_built_in_noise_matches_the_design_curves(real_data, name, file):
    mass = np.geomspace(1, 300, 20)
    measured = sp.simulate.Detector(real_data / "noise" / file).horizon(mass, mass)
    assert_allclose(sp.simulate.Detector(name).horizon(mass, mass), measured, rtol=0.03)


@pytest.mark.parametrize("column", ["mass_1", "mass_2", "luminosity_distance"])
def test_truths_are_uniform_in_their_posteriors(large, column):
    ranks = []
    for table, truth in zip(large.events.values(), large.truth[column], strict=True):
        weights = reference.weights(table, *TRUTH)
        ranks.append(weights[table[column] < truth].sum() / weights.sum())
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("column", ["mass_1", "mass_2", "luminosity_distance"])
def test_weighted_injections_look_like_the_detections(large, column):
    order = np.argsort(large.injections[column])
    cumulative = np.cumsum(reference.weights(large.injections.table, *TRUTH)[order])
    ranks = np.interp(
        large.truth[column], large.injections[column][order], cumulative / cumulative[-1]
    )
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3


def test_the_observing_time_matches_the_rate(large):
    expected = 20e-9 * large.injections.years * reference.Likelihood(*large[:2]).selection(*TRUTH)
    assert abs(expected - 1500) < 3.3 * np.sqrt(1500)


def test_detection_is_decided_on_the_noisy_snr(large):
    truth = large.truth
    horizon = sp.simulate.Detector().horizon(truth["mass_1"], truth["mass_2"])
    noiseless = 8 * truth["orientation"] * horizon / truth["luminosity_distance"]
    assert truth["snr"].min() > 8
    assert np.mean(noiseless < 8) > 0.05


def test_H0_is_calibrated():
    """Truths from the prior have uniform posterior quantiles."""
    rng, grid, ranks = np.random.default_rng(0), np.linspace(45, 105, 31), []
    population = sp.Population(
        sp.mass.PowerLawPeak(**PEAK | {"peak_fraction": 0.3}),
        sp.pairing.PowerLaw(1.1),
        z_range=(0, 3),
    )
    injections = sp.simulate.injections(helpers.cosmology(75), population, 30_000, random_seed=rng)
    for H0 in rng.uniform(45, 105, 40):
        mock = sp.simulate.catalogue(
            helpers.cosmology(H0), population, 20, samples=200, injections=1, random_seed=rng
        )
        terms = helpers.terms_function(
            helpers.siren_model(mock.events, injections, lambda: population)
        )
        levels = np.linspace(0, 1, 201)
        ranks.append(
            np.interp(
                H0, helpers.quantiles(grid, [terms(H0=h).sum() for h in grid], levels), levels
            )
        )
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3


def test_independent_pairs_follow_their_density():
    population = sp.Population(sp.mass.PowerLaw(1, 5, 50), sp.pairing.Independent(0))
    sources = Sources(helpers.cosmology(), population, Masses(population, both_masses=True))
    drawn = sources.draw(5000, np.random.default_rng(0))
    share = np.log(drawn["mass_2"] / (1 + drawn["z"]) / 5) / np.log(10)
    assert stats.kstest(share, stats.beta(1, 2).cdf).pvalue > 1e-3


def test_a_seed_fixes_the_events(mock):
    again = sp.simulate.catalogue(
        helpers.cosmology(), helpers.population(), 30, samples=5, injections=10, random_seed=0
    )
    assert_array_equal(again.truth["mass_1"], mock.truth["mass_1"])


def test_bad_requests():
    with pm.Model(), pytest.raises(ValueError, match="needs numbers"):
        sp.simulate.catalogue(helpers.cosmology(pm.Normal("H0", 70)), helpers.population(), 5)
    with pytest.raises(ValueError, match="would take over"):
        sp.simulate.catalogue(helpers.cosmology(), helpers.population(), 10**9)
    with pytest.raises(ValueError, match="O6"):
        sp.simulate.Detector("O6")
