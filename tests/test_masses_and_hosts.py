"""Catalogues and counterparts together with a mass model, and selection by injections."""

import numpy as np
import pymc as pm
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose

import sirenppl as sp
from sirenppl.likelihoods.mass_selection import given_distance
from tests import helpers, reference, scenes
from tests import reference_hosts as ref
from tests.scenes import Z_RANGE, dark_model, terms_at

H0S = (50, 68, 100)
DETECTOR = sp.simulate.Detector("O4", threshold=25, sky_area=600)
MASSES = reference.tapered_pairing(reference.power_law_peak(**helpers.PEAK), 1.1, 5.08, 4.83)
RATE = reference.madau_dickinson(2.7, 2.9, 1.9)


@pytest.fixture(scope="module")
def table():
    return scenes.galaxies(20_000, np.random.default_rng(0))


@pytest.fixture(scope="module")
def mock(table):
    truth = helpers.cosmology(), helpers.population()
    options = {"samples": 400, "injections": 5000, "detector": DETECTOR, "random_seed": 0}
    return sp.simulate.catalogue(*truth, 3, hosts=table, **options)


def with_masses(hosts, mock):
    return dark_model(hosts, mock.events, mock.injections, helpers.population())


def test_without_completeness_it_is_the_spectral_siren(table, mock):
    spectral = terms_at(helpers.siren_model(*mock[:2]), H0S)
    assert_allclose(
        terms_at(with_masses(sp.Hosts(table, completeness=0), mock), H0S), spectral, atol=1e-12
    )
    sampled = with_masses(lambda: sp.Hosts(table, completeness=pm.Uniform("f", 0, 1)), mock)
    assert_allclose(terms_at(sampled, H0S, f=0), spectral, atol=1e-6)


def brute_force(table, mock, H0, Om0, fraction):
    """Terms, each event's share from the catalogue, and its galaxies' rows and shares."""
    cosmology = FlatLambdaCDM(H0, Om0)
    space, volume, z = (
        reference.Space(cosmology),
        ref.curves(cosmology)[1],
        np.linspace(*Z_RANGE, 2000),
    )
    per_galaxy = fraction * 4 * np.pi * np.trapezoid(volume(z), z) / len(table["z"])
    per_galaxy = per_galaxy / (volume(table["z"]) * table["z"])

    def hosts(at, sky, kernels=((1, 0.04),), rows=slice(None)):
        kernel = ref.mixture(np.log(at), np.log(table["z"][rows, None]), kernels)
        ends = np.log(Z_RANGE)[:, None]
        below = sum(share * ref.stats.norm.cdf(ends, np.log(at), h) for share, h in kernels)
        inside = below[1] - below[0]
        return per_galaxy[rows, None] * sky * kernel, 1 - fraction * inside

    found = mock.injections.table
    z_found = space.redshift(found["luminosity_distance"])
    nodes = np.geomspace(z_found.min(), z_found.max(), 500)
    galaxies, missing = hosts(nodes, 1 / (4 * np.pi))
    average = np.interp(z_found, nodes, galaxies.sum(axis=0) + missing)
    beta = reference.weights(found, space, MASSES, RATE) @ average / mock.injections.total
    terms, shares, ranks = [], [], []
    for samples in mock.events.values():
        z_samples = space.redshift(samples["luminosity_distance"])
        if "ra" in samples:
            event = ref.Samples(samples)
            rows = event.near(table["ra"], table["dec"])
            sky = event.sky_kernel(table["ra"][rows], table["dec"][rows])
            parts = hosts(z_samples * event.stretch, sky, event.kernels, rows)
        else:
            rows = np.ones(len(table["z"]), bool)
            parts = hosts(z_samples, 1 / (4 * np.pi))
        weights = reference.weights(samples, space, MASSES, RATE) * reference.covered(
            samples, found
        )
        total = weights @ (parts[0].sum(axis=0) + parts[1])
        terms.append(np.log(total / len(weights) / beta))
        ranks.append((np.flatnonzero(rows), parts[0] @ weights / total))
        shares.append(ranks[-1][1].sum())
    return terms, shares, ranks


def test_terms_match_the_sum_over_samples_and_galaxies(table, mock):
    hosts = sp.Hosts(table, completeness=0.8, z_range=Z_RANGE)
    model = dark_model(hosts, mock.events, mock.injections, helpers.population(), Om0=0.6)
    expected = [brute_force(table, mock, H0, 0.6, 0.8)[0] for H0 in H0S]
    assert_allclose(terms_at(model, H0S), expected, atol=0.01)
    with model:
        pm.Normal("ladder", model["H0"], 0.01, observed=68.0)
        idata = sp.sample(100, random_seed=0, quiet=True)
    _, shares, ranks = brute_force(table, mock, 68, 0.6, 0.8)
    assert_allclose(idata.diagnostics["gw_in_catalogue"], shares, atol=0.01)
    for event, (rows, expected) in zip(mock.events, ranks, strict=True):
        found = model["gw"].owner.op.siren.host_probabilities(event, idata)["probability"]
        assert np.abs(found.reindex(rows, fill_value=0) - expected).sum() < 0.03


def test_an_event_without_a_direction_sees_the_hosts_of_the_whole_sky(table, mock):
    first = next(iter(mock.events))
    bare = {
        name: values for name, values in mock.events[first].items() if name not in ("ra", "dec")
    }
    mixed = mock._replace(events=sp.Events({**mock.events, first: bare}))
    hosts = sp.Hosts(table, completeness=0.8, z_range=Z_RANGE)
    expected = [brute_force(table, mixed, H0, 0.3065, 0.8)[0] for H0 in H0S]
    assert_allclose(terms_at(with_masses(hosts, mixed), H0S), expected, atol=0.01)
    with pytest.raises(ValueError, match="With a mass model"):
        dark_model(hosts, mixed.events, sp.selection.GivenDistance())


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "JAX"])
def test_gradient_matches_finite_differences(table, mock, mode):
    with pm.Model() as model:
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 20, 140), pm.Uniform("Om0", 0, 1))
        hosts = sp.Hosts(table, completeness=pm.Uniform("f", 0, 1))
        population = helpers.population(alpha=pm.Normal("alpha", 3))
        sp.DarkSiren(
            "gw", cosmology, hosts, population, selection=mock.injections, observed=mock.events
        )
    names, x = [value.name for value in model.value_vars], np.array([-0.3, 0.2, 0.5, 3.1])
    logp = model.compile_logp(mode="FAST_COMPILE")
    with np.errstate(all="ignore"):
        expected = helpers.finite_differences(
            lambda x: logp(dict(zip(names, x, strict=True))), x, 1e-7
        )
        gradient = model.compile_dlogp(mode=mode)(dict(zip(names, x, strict=True)))
    assert_allclose(gradient, expected, rtol=1e-3, atol=1e-4)


def test_a_counterpart_with_masses(mock):
    counterparts = {
        name: sp.Counterpart(z, 0.1 * z)
        for name, z in zip(mock.events, mock.truth["z"], strict=True)
    }
    with pm.Model() as model:
        cosmology = helpers.cosmology(pm.Uniform("H0", 20, 140))
        sp.BrightSiren(
            "gw",
            cosmology,
            counterparts,
            helpers.population(),
            selection=mock.injections,
            observed=mock.events,
        )
    for H0, terms in zip((60, 68, 76), terms_at(model, (60, 68, 76)), strict=True):
        space = reference.Space(FlatLambdaCDM(H0, 0.3065))
        beta = reference.Likelihood(*mock[:2]).selection(space, MASSES, RATE)
        for term, (name, samples) in zip(terms, mock.events.items(), strict=True):
            z, host = space.redshift(samples["luminosity_distance"]), counterparts[name]
            weights = reference.weights(samples, space, MASSES, RATE) * ref.normal(
                host.z, z, host.sigma_z
            )
            weights *= reference.covered(samples, mock.injections.table)
            assert term == pytest.approx(np.log(weights.mean() / beta), abs=0.02)


def test_injections_and_the_simulated_table_select_alike():
    detector = sp.simulate.Detector("O4", 10, max_area=50, max_distance=1200)
    population = helpers.population()
    found = sp.simulate.injections(
        helpers.cosmology(), population, 40_000, detector=detector, random_seed=0
    )
    near = sp.Population(population.mass, population.pairing, z_range=(0, 1.5))
    tabulated = sp.simulate.detection_probability(near, detector, random_seed=0)
    slopes = [given_distance(s, population).mass_slope for s in (found, tabulated)]
    assert slopes[0] == pytest.approx(slopes[1], abs=0.15)

    def bright(selection):
        host, cone = sp.Counterpart(0.12, 0.001), sp.Cone(10, 10, 50, 600, 0.15)
        with pm.Model() as model:
            cosmology = helpers.cosmology(pm.Uniform("H0", 20, 140))
            sp.BrightSiren(
                "gw", cosmology, {"a": host}, population, selection=selection, observed={"a": cone}
            )
        return model

    assert_allclose(terms_at(bright(found), H0S), terms_at(bright(tabulated), H0S), atol=0.05)
    assert sp.report(sp.sample(100, model=bright(found), random_seed=0, quiet=True)).trusted
    with pytest.warns(UserWarning, match="failed its checks.*injections"):
        sp.sample(100, model=bright(found.subsample(1e-4, 0)), random_seed=0, quiet=True)


def test_what_masses_and_injections_need(table, mock):
    hosts, cone = sp.Hosts(table, completeness=0.5), [sp.Cone(0, 0, 50, 500, 0.1)]
    with pytest.raises(ValueError, match="needs a mass model"):
        dark_model(hosts, cone, mock.injections)
    with pytest.raises(TypeError, match="need Injections"):
        dark_model(hosts, mock.events, sp.selection.Ignored(), helpers.population())
    with pm.Model(), pytest.raises(ValueError, match="say nothing of the masses"):
        sp.DarkSiren(
            "gw",
            helpers.cosmology(),
            hosts,
            helpers.population(alpha=pm.Normal("alpha", 3)),
            selection=mock.injections,
            observed=cone,
        )
