"""WAIC, LOO and the comparison of models."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import special

import sirenppl as sp
from tests import helpers, scenes

SELECTION = sp.selection.DistanceCut(scenes.THRESHOLD, 0.1)


def fit(model, **options):
    return sp.sample(model=model, random_seed=0, quiet=True, details=False, **options)


@pytest.fixture(scope="module")
def table():
    return scenes.galaxies(3000, np.random.default_rng(0))


@pytest.fixture(scope="module")
def cones(table):
    return scenes.observed(scenes.events("cone", table, 20, 0.1, np.random.default_rng(1)))


@pytest.fixture(scope="module")
def dark(table, cones):
    return scenes.dark_model(sp.Hosts(table, completeness=0.9), cones, SELECTION)


@pytest.fixture(scope="module")
def idata(dark):
    return fit(dark)


@pytest.fixture(scope="module")
def spectral(mock):
    events = mock.events.select(list(mock.events)[:20]).thin(200, 0)
    injections = mock.injections.subsample(0.2, 0)
    return helpers.siren_model(
        events, injections, lambda: helpers.population(alpha=pm.Normal("alpha", 3, 1))
    )


def test_waic_is_its_formula():
    values = np.random.default_rng(0).normal(-3, [0.1, 0.3, 1.0], (2, 50, 3))
    idata = az.from_dict({"posterior": {"x": values[..., 0]}, "log_likelihood": {"y": values}})
    with pytest.warns(UserWarning, match=r"unreliable for y\[2\]:"):
        found = sp.waic(idata)
    terms = [[float(v) for v in values[..., k].ravel()] for k in range(3)]
    penalties = [sum((v - sum(t) / 100) ** 2 for v in t) / 99 for t in terms]
    expected = [np.log(sum(np.exp(t)) / 100) - p for t, p in zip(terms, penalties, strict=True)]
    assert_allclose(found.elpd_i, expected, rtol=1e-12)
    summary = sum(expected), sum(penalties), np.std(expected, ddof=1) * 3**0.5
    assert_allclose([found.elpd, found.p, found.se], summary, rtol=1e-12)
    assert "elpd_waic" in repr(found)


@pytest.mark.parametrize("kind", ["dark", "spectral"])
def test_loo_matches_exact_refits_within_its_monte_carlo_error(kind, request):
    model = request.getfixturevalue(kind)
    H0s = np.linspace(20, 140, 601 if kind == "dark" else 31)
    H0s, alphas = (H0s[1:] + H0s[:-1]) / 2, np.linspace(0, 7, 29)
    if kind == "dark":
        terms, log_prior = scenes.terms_at(model, H0s), 0.0
    else:
        at = helpers.terms_function(model)
        terms = np.array([at(H0=H0, alpha=alpha) for H0 in H0s for alpha in alphas])
        log_prior = np.tile(-((alphas - 3) ** 2) / 2, len(H0s))
    joint = terms.sum(axis=1) + log_prior
    exact = special.logsumexp(joint) - special.logsumexp(joint[:, None] - terms, axis=0)
    idata = fit(model)
    found = sp.loo(idata)
    weights = 1 / np.exp(np.concatenate(idata.log_likelihood["gw"].values))
    errors = weights.std(axis=0) / weights.mean(axis=0) / 4000**0.5
    reliable = found.pareto_k.values < 0.7
    assert reliable.sum() >= 18
    assert (np.abs(found.elpd_i.values - exact) < 4 * errors)[reliable].all()
    assert sp.waic(idata).elpd == pytest.approx(found.elpd, abs=0.5)


def test_an_event_of_high_pareto_k_is_named_and_refitted():
    counterparts = {name: sp.Counterpart(0.1, 0.0) for name in ("a", "b", "loud")}
    scatters = {"a": 0.2, "b": 0.21, "loud": 0.004}
    events = {name: sp.Cone(0, 0, 1, 460, scatter) for name, scatter in scatters.items()}
    with pm.Model() as model:
        cosmology = helpers.cosmology(pm.Uniform("H0", 20, 140))
        sp.BrightSiren("gw", cosmology, counterparts, selection=SELECTION, observed=events)
    idata = fit(model, draws=25_000)  # The true k is 1, and its estimate needs many draws.
    with pytest.warns(UserWarning, match="unreliable for loud:"):
        rough = sp.loo(idata)
    terms = scenes.terms_at(model, np.linspace(20, 140, 1201))
    exact = special.logsumexp(terms.sum(axis=1)) - special.logsumexp(terms[:, :2].sum(axis=1))
    refitted = sp.loo(idata, refit=model, draws=10_000)
    assert refitted.elpd_i.sel(term="loud") == pytest.approx(exact, abs=0.1)
    assert abs(rough.elpd_i.sel(term="loud") - exact) > 1
    assert sp.influence(idata).index[0] == "loud"
    with pytest.raises(ValueError, match="leaves out loud"):
        sp.loo(fit(model, leave_out="loud"))
    with pytest.raises(ValueError, match=r"left out, not \['c'\]"):
        fit(model, leave_out="c")


def test_loo_prefers_the_true_weighting_and_a_catalogue_to_none():
    truth, z_range = helpers.cosmology(70), (0, 0.35)
    universe = sp.simulate.universe(truth, z_range, 0.001, area=600, random_seed=0)
    mock = sp.simulate.localisations(
        truth, universe, 200, threshold=900, area=0.5, weight="stellar_mass", random_seed=1
    )
    choices = {
        "stellar mass": {"completeness": 1.0, "weight": "stellar_mass"},
        "equal": {"completeness": 1.0},
        "empty": {"completeness": 0.0},
    }
    results = {
        name: fit(scenes.dark_model(sp.Hosts(universe, **given), mock.events, mock.selection))
        for name, given in choices.items()
    }
    for ic in ("loo", "waic"):
        table = sp.compare(results, ic)
        assert list(table.index) == list(choices)
        assert -table.loc["equal", "elpd_diff"] > 2 * table.loc["equal", "dse"]
        assert table["log_evidence"].is_monotonic_decreasing
        assert table["weight"].sum() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("completeness", [0.0, 0.6, 1.0])
def test_terms_are_densities_of_the_measured_distance(table, completeness):
    distances = np.linspace(2.5, scenes.THRESHOLD - 2.5, 200)
    cones = [sp.Cone(40, 10, 2000, distance, 0.1) for distance in distances]
    model = scenes.dark_model(sp.Hosts(table, completeness=completeness), cones, SELECTION)
    assert_allclose(5 * np.exp(scenes.terms_at(model, [50, 90])).sum(axis=1), 1, atol=0.005)


def test_events_are_matched_by_name_across_likelihoods(table, cones, idata, tmp_path):
    names, hosts = list(cones)[::-1], sp.Hosts(table, completeness=0.9)
    with pm.Model() as model:
        cosmology = helpers.cosmology(pm.Uniform("H0", 20, 140))
        for label, part in (("early", names[:7]), ("late", names[7:])):
            events = {name: cones[name] for name in part}
            sp.DarkSiren(label, cosmology, hosts, selection=SELECTION, observed=events)
    fit(model).to_netcdf(tmp_path / "split.nc")
    found = sp.compare({"whole": idata, "split": xr.load_datatree(tmp_path / "split.nc")})
    assert found["dse"].max() < 0.1


def test_results_of_other_data_are_refused(table, cones, idata):
    hosts = sp.Hosts(table, completeness=0.9)

    def beside(events=cones, selection=SELECTION, value=None):
        with scenes.dark_model(hosts, events, selection) as model:
            if value:
                pm.Normal("ladder", model["H0"], 5, observed=value)
        return fit(model, draws=100)

    old = cones["event3"]
    moved = cones | {"event3": sp.Cone(old.ra, old.dec, old.area, 0.99 * old.distance, 0.1)}
    for first, second, message in (
        (idata, beside(dict(list(cones.items())[1:])), "only one of them has event0"),
        (idata, beside(moved), "data for event3 differ"),
        (idata, beside(selection=sp.selection.Ignored()), "selection ignored"),
        (idata, beside(value=70.0), r"only one of them has ladder\[0\]"),
        (beside(value=70.0), beside(value=71.0), r"data for ladder\[0\] differ"),
        (idata, az.from_dict({"posterior": {"x": np.ones((2, 5))}}), "no result of sp.sample"),
    ):
        with pytest.raises(ValueError, match=message):
            sp.compare({"a": first, "b": second})
    with pytest.raises(ValueError, match="ic must be"):
        sp.compare({"a": idata, "b": idata}, "dic")
    with pytest.raises(TypeError, match="takes a dict"):
        sp.compare([idata, idata])


def test_a_fit_of_masses_is_not_compared_with_one_without(mock, spectral):
    events = spectral["gw"].owner.op.siren.observed
    rng = np.random.default_rng(0)
    sky = {"ra": rng.uniform(1, 1.1, 200), "dec": rng.uniform(0, 0.1, 200)}
    events = sp.Events({name: samples | sky for name, samples in list(events.items())[:3]})
    hosts = sp.Hosts(scenes.galaxies(100, rng), completeness=0)
    without = scenes.dark_model(hosts, events, sp.selection.DistanceCut(9000, 0.3))
    results = {"a": helpers.siren_model(events, mock.injections), "b": without}
    with pytest.raises(ValueError, match=r"of masses and localisation, and the second of local"):
        sp.compare({name: fit(model, draws=100) for name, model in results.items()})


def test_influence_is_the_change_without_the_event(dark, idata):
    H0s = np.linspace(20.1, 139.9, 600)
    terms = scenes.terms_at(dark, H0s)
    without = special.softmax(terms.sum(axis=1)[:, None] - terms, axis=0)
    whole = special.softmax(terms.sum(axis=1))
    found = sp.influence(idata).loc[[f"event{k}" for k in range(20)]]
    sd = idata.posterior["H0"].std().item()
    assert_allclose(found["shift"], H0s @ whole - H0s @ without, atol=0.08 * sd)
    variances = H0s**2 @ without - (H0s @ without) ** 2
    assert_allclose(
        found["information"], 1 - np.cov(H0s, aweights=whole, ddof=0) / variances, atol=0.1
    )
    with pytest.raises(ValueError, match=r"one of \['H0'\]"):
        sp.influence(idata, "h0")
