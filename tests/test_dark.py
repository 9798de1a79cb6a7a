"""The dark siren's terms against the galaxy-by-galaxy sum."""

import healpy as hp
import numpy as np
import pymc as pm
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy import integrate, stats

import sirenppl as sp
from tests import helpers, scenes
from tests import reference_hosts as ref
from tests.scenes import THRESHOLD, Z_RANGE, dark_model, reference_terms, terms_at

COMPLETE = sp.completeness.Complete()
CUT, DETECTED = sp.selection.DistanceCut(THRESHOLD, 0.1), ref.distance_cut(THRESHOLD, 0.1)
H0S = (45, 70, 110)


def scene(kind, error=0.0, scatter=0.1, count=3, galaxies=20_000):
    rng = np.random.default_rng(0)
    table = scenes.galaxies(galaxies, rng, error)
    return table, scenes.events(kind, table, count, scatter, rng)


@pytest.mark.parametrize("kind", ["cone", "map", "samples", "volume"])
@pytest.mark.parametrize(
    ("error", "scatter", "fraction"),
    [(0, 0.01, None), (0, 0.3, 0.4), (0.001, 0.05, 1.0), (0.05, 0.03, 0.7), (0.02, 0.3, None)],
)
def test_terms_match_the_sum_over_galaxies(kind, error, scatter, fraction):
    table, pairs = scene(kind, error, scatter, count=2, galaxies=8000)
    hosts = sp.Hosts(table, completeness=fraction or COMPLETE, weight="mass", z_range=Z_RANGE)
    population = sp.Population(rate=sp.rate.PowerLaw(2.5))
    selection = sp.selection.DistanceCut(THRESHOLD, scatter)
    model = dark_model(hosts, scenes.observed(pairs), selection, population, Om0=0.25)
    step = min(scatter / 12, 0.004)
    catalogue = ref.Catalogue(table, Z_RANGE, fraction, weights=table["mass"], step=step)
    H0s = 70 * np.exp(np.array([-1, 0, 1]) * scatter)
    detected, rate = ref.distance_cut(THRESHOLD, scatter), lambda z: (1 + z) ** 2.5
    expected = reference_terms(catalogue, pairs, H0s, detected, Om0=0.25, rate=rate)
    assert_allclose(terms_at(model, H0s), expected, atol=0.005)


def test_cones_and_maps_mix_and_the_fraction_is_sampled():
    table, cones = scene("cone")
    pairs = [cones[0], *scene("map")[1], cones[1]]

    def hosts():
        return sp.Hosts(table, completeness=pm.Uniform("f", 0, 1), z_range=Z_RANGE)

    model = dark_model(hosts, scenes.observed(pairs), CUT, Om0=lambda: pm.Uniform("Om0", 0, 1))
    for f, Om0 in ((0.0, 0.3), (0.3, 0.05), (0.99, 0.9)):
        expected = reference_terms(ref.Catalogue(table, Z_RANGE, f), pairs, H0S, DETECTED, Om0)
        assert_allclose(terms_at(model, H0S, f=f, Om0=Om0), expected, atol=0.005)


def test_outliers_and_mixed_errors():
    table, pairs = scene("map", error=0.01)
    table["sigma_z"][::2], table["z"][::2] = 0.0005, table["true_z"][::2]
    table |= {
        "outlier_fraction": 0.2 * (table["sigma_z"] > 0.001),
        "outlier_sigma": 0.1 + 0 * table["z"],
    }
    hosts = sp.Hosts(table, completeness=0.9, z_range=Z_RANGE)
    expected = reference_terms(ref.Catalogue(table, Z_RANGE, 0.9, step=0.001), pairs, H0S, DETECTED)
    assert_allclose(
        terms_at(dark_model(hosts, scenes.observed(pairs), CUT), H0S), expected, atol=0.005
    )


def test_tabulated_densities_are_used_as_they_are():
    table, pairs = scene("map", error=0.02, galaxies=5000)
    z = np.linspace(*Z_RANGE, 300)
    densities = stats.norm.pdf(table["z"][:, None], z, 0.02) * ref.FIDUCIAL_VOLUME(z)
    galaxies = sp.Galaxies({name: table[name] for name in ("ra", "dec")}, densities=(z, densities))
    hosts = sp.Hosts(galaxies, completeness=0.9, z_range=Z_RANGE)
    expected = reference_terms(ref.Catalogue(table, Z_RANGE, 0.9), pairs, H0S, DETECTED)
    assert_allclose(
        terms_at(dark_model(hosts, scenes.observed(pairs), CUT), H0S), expected, atol=0.005
    )


@pytest.mark.parametrize("kind", ["cone", "map", "volume"])
@pytest.mark.parametrize(("error", "power"), [(0.0, 0), (0.03, 0), (0.03, 1)])
def test_a_map_of_magnitude_limits_with_a_footprint(kind, error, power):
    table, pairs = scene(kind, error, galaxies=30_000)
    rng, M = np.random.default_rng(1), np.linspace(-27, -19, 4001)

    def light(M):
        return 10 ** (0.4 * (-23.39 - M))

    def phi(M):
        return light(M) ** -0.09 * np.exp(-light(M)) * (np.abs(M + 23) <= 4)

    def modulus(z):
        return 5 * np.log10(ref.FIDUCIAL_DISTANCE(z) * 0.679) + 25 - 6 * np.log10(1 + z)

    limits, observed = rng.choice([17.0, 18.0], 48), np.arange(48) % 5 > 0
    table["K"] = rng.choice(
        M[1:-1], len(table["z"]), p=phi(M[1:-1]) / phi(M[1:-1]).sum()
    ) + modulus(table["true_z"])
    hosts = sp.Hosts(
        table,
        completeness=sp.completeness.MagnitudeLimit("K", limits, "K"),
        weight=sp.weights.Luminosity("K", "K") if power else None,
        z_range=Z_RANGE,
        footprint=observed,
    )
    if kind != "map":
        centres = np.transpose(hp.pix2ang(2, np.array([3, 5, 21]), lonlat=True))
        pairs = [getattr(scenes, kind)(ra, dec, 30, 700, 0.1, rng) for ra, dec in centres]
    model = dark_model(hosts, scenes.observed(pairs), CUT)

    depth = np.where(observed, limits, -np.inf)
    keep = table["K"] <= depth[hp.ang2pix(2, table["ra"], table["dec"], lonlat=True)]
    table = {name: values[keep] for name, values in table.items()}
    brighter = integrate.cumulative_trapezoid(phi(M) * light(M) ** power, M, initial=0)

    def shape(z, ra, dec):
        limit = depth[hp.ang2pix(2, ra, dec, lonlat=True)][:, None]
        return np.interp(limit - modulus(z), M, brighter / brighter[-1])

    catalogue = ref.Catalogue(
        table,
        Z_RANGE,
        1.0,
        shape=shape,
        per_cone=False,
        sky_nside=2,
        prior=lambda rows, z: phi(table["K"][rows, None] - modulus(z)),
        gain=lambda rows, z: light(table["K"][rows, None] - modulus(z)) ** power,
    )
    assert_allclose(
        terms_at(model, H0S), reference_terms(catalogue, pairs, H0S, DETECTED), atol=0.005
    )
    assert sum(hosts.left_out.values()) == np.sum(~keep)


def test_a_function_of_redshift_is_also_the_prior():
    table, pairs = scene("map", error=0.03)
    hosts = sp.Hosts(
        table, completeness=sp.completeness.Custom(lambda z: np.exp(-8 * z)), z_range=Z_RANGE
    )
    catalogue = ref.Catalogue(
        table,
        Z_RANGE,
        1.0,
        shape=lambda z, ra, dec: np.exp(-8 * z)[None],
        prior=lambda rows, z: np.exp(-8 * z),
    )
    expected = reference_terms(catalogue, pairs, H0S, DETECTED)
    assert_allclose(
        terms_at(dark_model(hosts, scenes.observed(pairs), CUT), H0S), expected, atol=0.005
    )


@pytest.mark.parametrize("fraction", [None, 0.6])
def test_a_mixture_is_the_weighting_by_the_mixed_shares(fraction):
    table, pairs = scene("map")

    def hosts():
        share = pm.Uniform("share", 0, 1)
        mixture = sp.weights.Mixture({"mass": share, None: 1 - share})
        return sp.Hosts(table, completeness=fraction or COMPLETE, weight=mixture, z_range=Z_RANGE)

    model = dark_model(hosts, scenes.observed(pairs), CUT)
    catalogue = ref.Catalogue(
        table, Z_RANGE, fraction, weights=0.3 * table["mass"] / table["mass"].mean() + 0.7
    )
    expected = reference_terms(catalogue, pairs, H0S, DETECTED)
    assert_allclose(terms_at(model, H0S, share=0.3), expected, atol=0.005)


def falling(z, d):
    return np.exp(-((d / 1000) ** 3))


TABLE_D = np.linspace(0, 3000, 400)


@pytest.mark.parametrize(
    ("selection", "detected"),
    [
        (sp.selection.Ignored(), lambda z, d: 1.0),
        (sp.selection.DistanceCut(THRESHOLD, 0), lambda z, d: d < THRESHOLD),
        (
            sp.selection.DistanceBin(300, THRESHOLD, 0.1),
            lambda z, d: DETECTED(z, d) - ref.distance_cut(300, 0.1)(z, d),
        ),
        (sp.selection.Tabulated(None, TABLE_D, falling(0, TABLE_D)), falling),
    ],
)
def test_selections(selection, detected):
    table, pairs = scene("map", count=1)
    model = dark_model(
        sp.Hosts(table, completeness=0.2, z_range=Z_RANGE), scenes.observed(pairs), selection
    )
    expected = reference_terms(ref.Catalogue(table, Z_RANGE, 0.2, step=0.001), pairs, H0S, detected)
    assert_allclose(terms_at(model, H0S), expected, atol=0.005)


@pytest.mark.parametrize("kind", ["cone", "map", "volume"])
def test_host_probabilities(kind):
    table, pairs = scene(kind, error=0.005, count=2)
    hosts = sp.Hosts(table, completeness=0.5, weight="mass", z_range=Z_RANGE)
    model = dark_model(hosts, scenes.observed(pairs), CUT)
    with model:
        pm.Normal("ladder", model["H0"], 0.01, observed=75.0)
        idata = sp.sample(100, random_seed=0, quiet=True)
    catalogue = ref.Catalogue(table, Z_RANGE, 0.5, weights=table["mass"])
    ((rows, shares),) = catalogue.terms(
        pairs[1][1], [ref.curves(FlatLambdaCDM(75, 0.3065))], DETECTED, split=True
    )
    ranked = model["gw"].owner.op.siren.host_probabilities("event1", idata)
    assert_allclose(ranked["probability"].reindex(rows, fill_value=0), shares, rtol=0.02, atol=1e-3)
    assert ranked.index[0] == rows[shares.argmax()]
    assert idata.diagnostics["gw_in_catalogue"][1] == pytest.approx(shares.sum(), abs=0.002)
    assert_allclose(idata.curves["gw_completeness"][0, 0, [0, 30]], [0, 0.5])


@pytest.fixture(scope="module")
def free_model():
    table, pairs = scene("cone", error=0.002, scatter=0.05)
    with pm.Model() as model:
        cosmology = sp.FlatwCDM(pm.Uniform("H0", 20, 140), pm.Uniform("Om0", 0, 1), -0.9)
        hosts = sp.Hosts(table, completeness=pm.Uniform("f", 0, 1), z_range=Z_RANGE)
        population = sp.Population(rate=sp.rate.PowerLaw(pm.Normal("gamma")))
        events = scenes.observed([*pairs, *scene("map", count=2)[1]])
        sp.DarkSiren("gw", cosmology, hosts, population, selection=CUT, observed=events)
    return model


@pytest.mark.parametrize("mode", ["NUMBA", "JAX"])
def test_gradient_matches_finite_differences(free_model, mode):
    names = [value.name for value in free_model.value_vars]
    logp = free_model.compile_logp(mode="FAST_COMPILE")
    both = free_model.compile_fn([free_model.logp(), free_model.dlogp()], mode=mode)
    for x in np.random.default_rng(0).normal(size=(3, 4)):
        value, gradient = both(dict(zip(names, x, strict=True)))
        expected = helpers.finite_differences(lambda x: logp(dict(zip(names, x, strict=True))), x)
        assert value == pytest.approx(logp(dict(zip(names, x, strict=True))), abs=1e-7)
        assert_allclose(gradient, expected, rtol=1e-4, atol=1e-5)


def test_it_is_an_ordinary_pymc_model(free_model):
    with pm.do(free_model, {"Om0": 0.3, "f": 0.5}) as model:
        prior = pm.sample_prior_predictive(
            5, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
        )
        idata = sp.sample(100, random_seed=0, quiet=True)
        again = pm.compute_log_likelihood(
            idata.copy().drop_nodes("log_likelihood"),
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    assert prior.prior["gw_expansion_rate"].shape == (1, 5, 61)
    assert_allclose(again.log_likelihood[model["gw"].name], idata.log_likelihood["gw"], atol=1e-8)
    assert (
        (idata.diagnostics["gw_in_catalogue"] > 0) & (idata.diagnostics["gw_in_catalogue"] < 1)
    ).all()


def test_an_empty_volume():
    table, _ = scene("cone")
    table = {name: values[table["dec"] > 0] for name, values in table.items()}
    events = {"GW1": sp.Cone(10, 50, 50, 500, 0.1), "GW2": sp.Cone(10, -50, 50, 500, 0.1)}
    empty, half = (
        terms_at(dark_model(sp.Hosts(table, completeness=f), events, CUT), H0S) for f in (0, 0.5)
    )
    uniform = ref.Catalogue(table, Z_RANGE, 0.0)
    expected = reference_terms(uniform, [(None, ref.Cone(10, 50, 50, 500, 0.1))], H0S, DETECTED)
    assert_allclose(empty, expected[:, [0, 0]], atol=0.002)
    assert_allclose(half[:, 1], empty[:, 1], atol=0.002)
    for completeness in (1.0, COMPLETE):
        with pytest.raises(ValueError, match="No host is possible for GW2: the catalogue is"):
            dark_model(sp.Hosts(table, completeness=completeness), events, CUT)


def test_galaxies_at_the_wrong_distance_are_no_hosts():
    hosts = sp.Hosts({"ra": [10], "dec": [50], "z": [0.9], "sigma_z": [0]}, completeness=COMPLETE)
    with pytest.raises(ValueError, match="No host is possible for GW1: none lies at the measured"):
        dark_model(hosts, {"GW1": sp.Cone(10, 50, 50, 100, 0.05)}, CUT)


@pytest.mark.parametrize(
    ("observed", "selection", "error", "message"),
    [
        ([], CUT, ValueError, "no events"),
        ({"GW1": {"ra": [1.0]}}, CUT, TypeError, "GW1 must be a Cone, a SkyMap"),
        ([sp.Cone(0, 0, 50, 2000, 0.1)], CUT, ValueError, "gw_0 could not have been detected"),
        ([sp.Cone(0, 0, 50, 200, 0.1)], None, TypeError, "selection must be"),
        (
            sp.Events({"GW1": {"mass_1": [9], "luminosity_distance": [9], "prior": [1]}}),
            CUT,
            ValueError,
            "'GW1': the samples have no 'ra'",
        ),
    ],
)
def test_bad_calls(observed, selection, error, message):
    with pytest.raises(error, match=message):
        dark_model(sp.Hosts(scene("cone")[0], completeness=0.5), observed, selection)
