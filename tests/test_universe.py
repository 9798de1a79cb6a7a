"""The clustered universe, its survey and its events; and calibration against the likelihoods."""

import numpy as np
import pytest
from scipy import stats

import sirenppl as sp
from tests import helpers, scenes
from tests import reference_hosts as ref
from tests.scenes import assert_unbiased

Z_RANGE = (0, 0.45)
POPULATION = sp.Population(z_range=Z_RANGE)


@pytest.fixture(scope="module")
def field():
    return sp.simulate.DensityField(random_seed=0)


@pytest.fixture(scope="module")
def universe(field):
    return sp.simulate.universe(
        helpers.cosmology(), Z_RANGE, 0.002, area=300, centre=(0, 20), field=field, random_seed=0
    )


def test_the_field_has_the_clustering_of_sigma8(field):
    k = (
        np.linalg.norm(np.meshgrid(*[2 * np.pi * np.fft.fftfreq(128, 6.0)] * 3), axis=0).clip(1e-3)
        * 8
    )
    smoothed = np.fft.ifftn(
        np.fft.fftn(field.density) * 3 * (np.sin(k) - k * np.cos(k)) / k**3
    ).real
    assert field.density.mean() == pytest.approx(1, abs=0.01)
    # The cells' own width smooths it a little more.
    assert 0.7 < smoothed.std() < 0.81


@pytest.mark.parametrize(("Om0", "bias"), [(0.04, 1), (1.0, 1), (0.3, 2.5)])
def test_any_plausible_field_can_be_made(Om0, bias):
    assert 0.5 < sp.simulate.DensityField(Om0, bias=bias, cells=64, random_seed=0).density.std() < 5


def test_galaxies_fill_the_cap_and_cluster(universe):
    z = np.linspace(1e-4, 0.45, 500)
    expected = 0.002 * 300 * np.radians(1) ** 2 * np.trapezoid(ref.FIDUCIAL_VOLUME(z), z)
    assert len(universe) == pytest.approx(expected, rel=0.05)
    assert ref.Cone(0, 20, 300, 1, 1).near(universe["ra"], universe["dec"]).all()
    pencil = universe["z"][ref.Cone(0, 20, 5, 1, 1).near(universe["ra"], universe["dec"])]
    counts = np.histogram(pencil, np.linspace(0.35, 0.45, 30))[0]
    even = ref.FIDUCIAL_VOLUME(np.linspace(0.35, 0.45, 29))
    assert stats.chisquare(counts, even / even.sum() * counts.sum()).pvalue < 1e-3


def test_a_survey_cuts_thins_and_scatters(universe):
    options = {"fraction": 0.5, "redshift_error": 0.01, "outlier_fraction": 0.1, "random_seed": 0}
    seen = sp.simulate.survey(universe, magnitude_limit=19, **options)
    assert len(seen) == pytest.approx(np.sum(universe["magnitude"] <= 19) / 2, rel=0.02)
    assert (universe["z"][seen["row"]] == seen["true_z"]).all()
    pulls = (seen["z"] - seen["true_z"]) / seen["sigma_z"]
    assert np.mean(np.abs(pulls) > 5) == pytest.approx(0.1 * 2 * stats.norm.cdf(-0.25), abs=0.005)
    assert np.mean(np.abs(pulls) < 1) == pytest.approx(0.9 * 0.683 + 0.1 * 0.04, abs=0.01)


def test_hosts_follow_their_weights(universe):
    mock = sp.simulate.localisations(
        helpers.cosmology(), universe, 2000, threshold=1e5, weight="luminosity", random_seed=0
    )
    weights = universe["luminosity"] / (1 + universe["z"])
    expected = np.average(np.log(universe["luminosity"]), weights=weights)
    assert np.log(universe["luminosity"][mock.truth["host"]]).mean() == pytest.approx(
        expected, abs=0.1
    )


@pytest.mark.parametrize(("form", "count"), [("cone", 1500), ("map", 400)])
def test_simulated_events_and_the_dark_siren_agree(universe, form, count):
    options = {
        "threshold": 1000,
        "area": 0.3,
        "form": form,
        "weight": "stellar_mass",
        "random_seed": 0,
    }
    mock = sp.simulate.localisations(helpers.cosmology(), universe, count, **options)
    hosts = sp.Hosts(universe, completeness=sp.completeness.Complete(), weight="stellar_mass")

    def declare(cosmology, selection=mock.selection):
        sp.DarkSiren("gw", cosmology, hosts, selection=selection, observed=mock.events)

    assert assert_unbiased(declare) < 0.015
    with pytest.raises(AssertionError):
        assert_unbiased(lambda cosmology: declare(cosmology, sp.selection.Ignored()))


@pytest.mark.parametrize("form", ["cone", "map"])
def test_simulated_events_and_the_bright_siren_agree(form):
    uniform = scenes.galaxies(200_000, np.random.default_rng(0))
    options = {"threshold": 700, "scatter": 0.2, "area": 1000, "form": form, "random_seed": 0}
    mock = sp.simulate.localisations(helpers.cosmology(), uniform, 1500, **options)
    population, counterparts = sp.Population(z_range=scenes.Z_RANGE), mock.counterparts(0.002, 0)

    def declare(cosmology):
        sp.BrightSiren(
            "gw",
            cosmology,
            counterparts,
            population,
            selection=mock.selection,
            observed=mock.events,
        )

    assert assert_unbiased(declare) < 0.007


def test_simulated_samples_and_the_fit_with_masses_agree():
    table = scenes.galaxies(5000, np.random.default_rng(0))
    peak = helpers.population()
    population = sp.Population(peak.mass, peak.pairing, peak.rate, z_range=scenes.Z_RANGE)
    detector = sp.simulate.Detector("O4", threshold=15, sky_area=100)
    mock = sp.simulate.catalogue(
        helpers.cosmology(),
        population,
        200,
        samples=1000,
        injections=20_000,
        hosts=table,
        detector=detector,
        random_seed=0,
    )
    hosts = sp.Hosts(table, completeness=0.98, z_range=scenes.Z_RANGE)

    def declare(cosmology):
        sp.DarkSiren(
            "gw", cosmology, hosts, population, selection=mock.injections, observed=mock.events
        )

    assert assert_unbiased(declare) < 0.02
