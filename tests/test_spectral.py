import astropy.cosmology
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

import sirenppl as sp
from sirenppl.likelihoods.core import sirens_in
from tests import helpers, reference
from tests.helpers import PEAK, siren_model, terms_function, value

RATE = reference.madau_dickinson(2.7, 2.9, 1.9)
PRIMARY = reference.power_law_peak(**PEAK)
TAPERED = reference.tapered_pairing(PRIMARY, 1.1, PEAK["m_min"], PEAK["delta_m"])


def space(H0):
    return reference.Space(astropy.cosmology.FlatLambdaCDM(H0, 0.3065))


def assert_terms_match(ours, expected):
    assert_allclose(ours, expected, atol=5e-3)
    assert abs(np.sum(ours - expected)) < 0.03


@pytest.mark.parametrize(
    ("pairing", "masses"),
    [
        (sp.pairing.PowerLaw(1.1), TAPERED),
        (sp.pairing.PowerLaw(2, tapered=False), reference.ratio_pairing(PRIMARY, 2)),
        (
            sp.pairing.PowerLaw(-2, q_min=0.3, tapered=False),
            reference.ratio_pairing(PRIMARY, -2, 0.3),
        ),
        (None, reference.ratio_pairing(PRIMARY, 0)),
        (sp.pairing.Independent(3), reference.independent_pairing(PRIMARY, 3, 5, 90)),
    ],
)
def test_terms_match_the_brute_force_sum(mock, pairing, masses):
    rate = sp.rate.MadauDickinson(2.7, 2.9, 1.9)
    model = siren_model(
        *mock[:2], lambda: sp.Population(sp.mass.PowerLawPeak(**PEAK), pairing, rate)
    )
    terms, expected = terms_function(model), reference.Likelihood(*mock[:2])
    for H0 in (50, 70, 90):
        assert_terms_match(terms(H0=H0), expected.terms(space(H0), masses, RATE))


def test_curvature_dark_energy_propagation_and_a_redshift_range(mock):
    parameters = {"H0": 72, "Om0": 0.35, "Ode0": 0.8, "w0": -0.8, "wa": -0.5}
    z_range = (0.01, 2.5)
    with pm.Model() as model:
        cosmology = sp.w0waCDM(**parameters, propagation=sp.propagation.Xi(1.4, 2))
        population = sp.Population(
            sp.mass.PowerLawPeak(**PEAK), sp.pairing.PowerLaw(1.1), z_range=z_range
        )
        sp.SpectralSiren(
            "gw", cosmology, population, selection=mock.injections, observed=mock.events
        )
    curved = reference.Space(
        astropy.cosmology.w0waCDM(**parameters), lambda z: 1.4 - 0.4 / (1 + z) ** 2
    )
    expected = reference.Likelihood(*mock[:2]).terms(curved, TAPERED, np.ones_like, z_range)
    assert_terms_match(terms_function(model)(), expected)


def test_gaussian_process_matches_the_brute_force_sum(mock):
    def population():
        mass = sp.mass.HSGP(
            "m", 2, 150, m_min=4, delta_m=3, length_scale=0.3, amplitude=1.5, slope=3
        )
        return sp.Population(mass, sp.pairing.PowerLaw(1.1), sp.rate.MadauDickinson(2.7, 2.9, 1.9))

    model = siren_model(*mock[:2], population)
    coefficients = np.random.default_rng(0).normal(size=len(model.coords["m_basis"]))
    primary = reference.matern52_hsgp(coefficients, 0.3, 1.5, 3, 2, 150, 4, 3)
    masses, terms = reference.tapered_pairing(primary, 1.1, 4, 3), terms_function(model)
    for H0 in (20, 140):
        expected = reference.Likelihood(*mock[:2]).terms(space(H0), masses, RATE)
        assert_terms_match(terms(H0=H0, m_coefficients=coefficients), expected)


def test_data_in_the_primary_mass_alone():
    population = sp.Population(
        sp.mass.PowerLawPeak(**PEAK), rate=sp.rate.MadauDickinson(2.7, 2.9, 1.9)
    )
    mock = sp.simulate.catalogue(
        helpers.cosmology(), population, 20, samples=500, both_masses=False, random_seed=0
    )
    expected = reference.Likelihood(*mock[:2]).terms(space(60), PRIMARY, RATE)
    assert_terms_match(terms_function(siren_model(*mock[:2], lambda: population))(H0=60), expected)
    with pytest.raises(ValueError, match="takes no pairing"):
        siren_model(*mock[:2])


def test_gwtc3_with_a_fixed_population(gwtc3):
    terms, grid = terms_function(siren_model(*gwtc3)), np.linspace(20, 140, 241)
    found = helpers.quantiles(grid, [terms(H0=H0).sum() for H0 in grid])
    assert_allclose(found, [64.2, 73.8, 84.6], atol=0.5)
    assert_terms_match(terms(H0=70), reference.Likelihood(*gwtc3).terms(space(70), TAPERED, RATE))


def with_light_samples(mock, share):
    name, table = next(iter(mock.events.items()))
    light = np.arange(len(table["prior"])) < share * len(table["prior"])
    changed = {c: np.where(light, m, table[c]) for c, m in (("mass_1", 3.0), ("mass_2", 2.5))}
    changed["luminosity_distance"] = np.where(light, 100, table["luminosity_distance"])
    return name, sp.Events({**mock.events, name: table | changed})


@pytest.mark.parametrize("mode", ["NUMBA", "JAX"])
@pytest.mark.parametrize("kind", ["peak", "process"])
def test_gradient_matches_finite_differences_with_weightless_samples(mock, mode, kind):
    with pm.Model() as model:
        near = {name: pm.Normal(name, centre, 1) for name, centre in PEAK.items()}
        if kind == "peak":
            mass, rate = sp.mass.PowerLawPeak(**near), sp.rate.PowerLaw(pm.Normal("gamma", 2))
        else:
            mass = sp.mass.HSGP("m", 2, 150, m_min=near["m_min"], delta_m=near["delta_m"], basis=9)
            rate = sp.rate.HSGP("r", 4, basis=5)
        sp.SpectralSiren(
            "gw",
            sp.FlatLambdaCDM(pm.Normal("H0", 70), pm.Normal("Om0", 0.3)),
            sp.Population(mass, sp.pairing.PowerLaw(pm.Normal("beta", 1)), rate),
            selection=mock.injections,
            observed=with_light_samples(mock, 0.5)[1],
        )
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        start = model.initial_point()
    (logp,), x = pm.pytensorf.join_nonshared_inputs(start, [model.logp()], model.value_vars)
    function = pytensor.function([x], [logp, pt.grad(logp, x)], mode=mode)
    point = np.concatenate([np.ravel(start[v.name]) for v in model.value_vars]) + 0.013
    expected = helpers.finite_differences(lambda p: function(p)[0], point, 1e-7)
    assert np.isfinite(expected).all()
    assert_allclose(function(point)[1], expected, rtol=1e-3, atol=1e-4)
    assert_allclose(function(point)[0], logp.eval({x: point}, mode="FAST_COMPILE"), rtol=1e-11)


def test_an_event_without_weight_is_named(mock):
    name, events = with_light_samples(mock, 1.0)
    with pytest.warns(UserWarning, match=f"starting point for {name}\\."):
        model = siren_model(events, mock.injections)
    with pytest.raises(ValueError, match=f"starting point for {name}\\."):
        sp.sample(model=model)


def test_events_keep_their_own_lengths(mock):
    first, second = list(mock.events.values())[:2]
    short = {name: column[:50] for name, column in first.items()}
    long = {name: np.tile(column, 9) for name, column in second.items()}

    def terms(**events):
        return terms_function(siren_model(sp.Events(events), mock.injections))(H0=70)

    assert_allclose(terms(a=short, b=long), [*terms(a=short), *terms(b=second)], rtol=1e-12)


@pytest.mark.parametrize("scale", [1, 1e-200])
def test_selection_variance(scale):
    # Nearly one binary, so that only the priors weigh them, and yet four different events.
    steps = 1 + 5e-5 * np.arange(4)
    point = {"mass_1": 30 * steps, "mass_2": 20 * steps, "luminosity_distance": 500 * steps}
    injections = sp.Injections(point | {"prior": 1 / (scale * np.arange(1, 5))}, total=10)
    tables = [{name: values[[k]] for name, values in point.items()} for k in range(3)]
    events = sp.Events({k: table | {"prior": [1.0]} for k, table in enumerate(tables)})
    model = siren_model(events, injections, H0=70)
    variance = value(sirens_in(model)[0].sums.selection_variance)
    assert_allclose([1 / variance, 3**2 * variance], [5, 1.8], rtol=1e-3)
    assert value(model["gw_wall"]) < -100


def test_the_wall_is_absent_with_enough_injections(mock):
    assert value(siren_model(*mock[:2], H0=70)["gw_wall"]) == 0


def heavy_cut(injections, limit):
    z = reference.FIDUCIAL.redshift(injections["luminosity_distance"])
    keep = injections["mass_1"] / (1 + z) < limit
    return sp.Injections({c: v[keep] for c, v in injections.table.items()}, injections.total)


def test_samples_count_only_where_injections_reach(mock):
    heaviest = np.max(mock.truth["mass_1"] / (1 + mock.truth["z"]))
    injections = heavy_cut(mock.injections, 1.1 * heaviest)
    model = siren_model(mock.events, injections)
    expected = reference.Likelihood(mock.events, injections)
    lost = 1 - expected.keep.reshape(len(mock.events), -1).mean(axis=1)
    assert lost.max() > 0.02
    assert_allclose(sirens_in(model)[0].sums.lost, lost, atol=2e-3)
    assert_terms_match(terms_function(model)(H0=80), expected.terms(space(80), TAPERED, RATE))
    name = list(mock.events)[np.argmax(mock.truth["mass_1"] / (1 + mock.truth["z"]))]
    with pytest.raises(ValueError, match=f"Nearly all samples of .*{name}"):
        siren_model(mock.events, heavy_cut(mock.injections, 20))


def test_impossible_parameters_have_zero_probability(mock):
    with pm.Model() as model:
        cosmology = sp.LambdaCDM(70, 0.1, pm.Normal("Ode0", 0.7))
        population = helpers.population(
            m_min=pm.Normal("m_min", 5), peak_fraction=pm.Normal("f", 0.04)
        )
        sp.SpectralSiren(
            "gw", cosmology, population, selection=mock.injections, observed=mock.events
        )
    terms, good = terms_function(model), {"Ode0": 0.7, "m_min": 5, "f": 0.04}
    assert np.isfinite(terms(**good)).all()
    for bad in ({"Ode0": 1.6}, {"m_min": 95}, {"m_min": -1}, {"f": -0.5}):
        assert (terms(**good | bad) == -np.inf).all()


def test_an_event_is_counted_once(mock):
    name = next(iter(mock.events))
    with siren_model(*mock[:2]), pytest.raises(ValueError, match=f"counted twice: '{name}'"):
        sp.SpectralSiren(
            "again",
            helpers.cosmology(),
            helpers.population(),
            selection=mock.injections,
            observed={name: mock.events[name]},
        )


def test_wrong_calls_name_the_cause(mock):
    cosmology, population = helpers.cosmology(), helpers.population()
    data = {"selection": mock.injections, "observed": mock.events}
    with pytest.raises(TypeError, match=r"inside `with pm\.Model"):
        sp.SpectralSiren("gw", cosmology, population, **data)
    with pm.Model():
        with pytest.raises(TypeError, match="cosmology must be"):
            sp.SpectralSiren("gw", population, cosmology, **data)
        with pytest.raises(ValueError, match="needs a mass model"):
            sp.SpectralSiren("gw", cosmology, sp.Population(), **data)


def test_it_is_an_ordinary_pymc_model(mock):
    model = siren_model(*mock[:2], default_transform=None)
    with model, pytensor.config.change_flags(mode="FAST_COMPILE"):
        prior = pm.sample_prior_predictive(3, random_seed=0)
        best = pm.find_MAP(progressbar=False, jitter=False, return_inferencedata=True)
        best = best.posterior["H0"].item()
        curvature = model.compile_d2logp(negate_output=False)({"H0": best})
        prior["posterior"] = prior["prior"]
        pointwise = pm.compute_log_likelihood(prior, progressbar=False).log_likelihood["gw"]
    assert np.isnan(prior.prior_predictive["gw"]).all()
    assert prior.prior["gw_mass_spectrum"].dims == ("chain", "draw", "gw_mass")
    assert list(pointwise["gw_event"].values) == list(mock.events)
    terms = terms_function(model)
    assert_allclose(pointwise[0, 0], terms(H0=prior.prior["H0"][0, 0].item()))
    assert terms(H0=best).sum() > max(terms(H0=best + step).sum() for step in (-2, 2))
    assert np.isfinite(curvature).all()
