import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy import special, stats

import sirenppl as sp
from sirenppl.inference import compression
from sirenppl.inference.posterior import Posterior
from sirenppl.likelihoods.ops.weighted_kernels import PRIMARY, WEIGHT
from tests import helpers, reference

H0_GRID, ALPHA_GRID = np.linspace(20, 140, 61), np.linspace(0, 8, 61)


def own_population():
    """A user's own mass and rate models, with one free slope."""
    alpha = pm.Normal("alpha", 3, 1)

    def density(m):
        return (m / 10) ** -alpha + 0.02 * pt.exp(-(((m - 34) / 5) ** 2))

    mass = sp.mass.Custom(density, m_min=5, m_max=120, delta_m=4)
    return sp.Population(mass, sp.pairing.PowerLaw(1), sp.rate.Custom(lambda z: 1 + z))


@pytest.fixture(scope="module")
def model(mock):
    return helpers.siren_model(*mock[:2], own_population)


@pytest.fixture(scope="module")
def idata(model):
    return sp.sample(model=model, method="nuts", random_seed=0)


@pytest.fixture(scope="module")
def grid_terms(model):
    terms = helpers.terms_function(model)
    return np.array([[terms(H0=H0, alpha=alpha) for alpha in ALPHA_GRID] for H0 in H0_GRID])


def log_prior():
    ends = np.where(np.isin(H0_GRID, (20, 140)), np.log(0.5), 0)
    return ends[:, None] + stats.norm.logpdf(ALPHA_GRID, 3, 1)


def test_draws_match_a_brute_force_posterior(idata, grid_terms):
    assert sp.report(idata).trusted
    assert idata.diagnostics["points_used"] < idata.diagnostics["points_given"] / 3
    density = special.softmax(grid_terms.sum(axis=-1) + log_prior())
    for name, nodes, marginal in (
        ("H0", H0_GRID, density.sum(1)),
        ("alpha", ALPHA_GRID, density.sum(0)),
    ):
        mean, draws = marginal @ nodes, idata.posterior[name]
        assert abs(draws.mean() - mean) < 4 * az.mcse(draws)
        assert draws.std().item() == pytest.approx(
            np.sqrt(marginal @ (nodes - mean) ** 2), rel=0.08
        )


@pytest.mark.parametrize("sampler", ["numpyro", "nutpie", "pymc"])
def test_pm_sample_on_the_full_data_agrees(model, idata, sampler):
    with model:
        full = pm.sample(
            300, tune=200, chains=2, nuts_sampler=sampler, random_seed=0, progressbar=False
        )
    for name in ("H0", "alpha"):
        ours, theirs = idata.posterior[name], full.posterior[name]
        assert abs(ours.mean() - theirs.mean()) < 4 * np.hypot(az.mcse(ours), az.mcse(theirs))


def test_loo_of_a_saved_result_matches_leaving_each_event_out(idata, grid_terms, mock, tmp_path):
    idata.to_netcdf(tmp_path / "fit.nc")
    loaded = xr.load_datatree(tmp_path / "fit.nc")
    assert loaded.attrs["sirenppl_format"] == 2
    assert repr(sp.report(loaded)) == repr(sp.report(idata))
    assert loaded.log_likelihood["gw"].dims == ("chain", "draw", "gw_event")
    assert list(loaded.log_likelihood["gw_event"].values) == list(mock.events)
    assert list(az.summary(loaded).index) == ["H0", "alpha", "gw_local_rate"]
    joint = grid_terms.sum(axis=-1) + log_prior()
    refits = special.logsumexp(joint) - special.logsumexp(
        joint[..., None] - grid_terms, axis=(0, 1)
    )
    assert_allclose(az.loo(loaded, pointwise=True).elpd_i, refits, atol=0.05)


def test_the_local_rate_is_the_count_over_the_exposure(idata, mock):
    counts = []
    for draw in range(0, 1000, 25):
        H0, alpha, rate = (
            idata.posterior[n][0, draw].item() for n in ("H0", "alpha", "gw_local_rate")
        )

        def shape(m, alpha=alpha):
            return (
                ((m / 10) ** -alpha + 0.02 * np.exp(-(((m - 34) / 5) ** 2)))
                * reference.taper(m, 5, 4)
                * (m < 120)
            )

        masses = reference.tapered_pairing(reference.normalised(shape, 5, 120), 1, 5, 4)
        space = reference.Space(FlatLambdaCDM(H0, 0.3065))
        weights = reference.weights(mock.injections.table, space, masses, lambda z: 1 + z)
        counts.append(rate / 1e9 * mock.injections.years * weights.sum() / mock.injections.total)
    assert stats.kstest(counts, stats.gamma(len(mock.events)).cdf).pvalue > 1e-3


def test_a_seed_repeats_exactly_on_any_number_of_cores(model, idata, capsys):
    again = sp.sample(model=model, method="nuts", random_seed=0, cores=1)
    for group in ("posterior", "log_likelihood", "diagnostics"):
        xr.testing.assert_equal(again[group].to_dataset(), idata[group].to_dataset())
    printed = capsys.readouterr()
    assert printed.out.endswith("This fit can be trusted.\n")
    assert all(
        phase in printed.err for phase in ("compile", "pilot", "compress", "sample", "check")
    )


def test_the_model_keeps_its_full_data(model, idata):
    for points in model["gw"].owner.op.siren.sums.point_sets:
        assert len(points.shared.get_value()) == len(points.points)


def test_a_bad_compression_is_caught_and_mended(model, monkeypatch):
    compress, errors = compression.compress, []

    def flawed_at_first(factors, error, phase):
        errors.append(error)
        subsets = compress(factors, error, phase)
        if len(errors) == 2:
            injections = list(subsets.values())[1]
            injections[:, WEIGHT] *= np.exp(0.5 * injections[:, PRIMARY])
        return subsets

    monkeypatch.setattr(compression, "compress", flawed_at_first)
    assert sp.report(sp.sample(model=model, method="nuts", random_seed=0, quiet=True)).trusted
    assert len(errors) == 3


def test_a_compression_that_cannot_be_mended_fails_the_fit(model, monkeypatch):
    compress, made = compression.compress, []

    def flawed(*arguments):
        if not made:
            made.append(compress(*arguments))
            injections = list(made[0].values())[1]
            injections[:, WEIGHT] *= np.exp(0.5 * injections[:, PRIMARY])
        return made[0]

    monkeypatch.setattr(compression, "compress", flawed)
    with pytest.warns(UserWarning, match="failed its checks.*compression"):
        sp.sample(100, model=model, method="nuts", random_seed=0, quiet=True, details=False)


def test_touching_the_wall_fails_the_fit(mock):
    model = helpers.siren_model(mock.events, mock.injections.subsample(0.015, 0), own_population)
    with pytest.warns(UserWarning, match="failed its checks.*wall"):
        idata = sp.sample(100, model=model, method="nuts", random_seed=0, quiet=True)
    assert {"wall", "convergence"} <= set(sp.report(idata).failures)


def test_a_process_that_leans_on_its_edge_or_its_basis_fails_the_fit(mock):
    source_masses = [
        table["mass_1"] / (1 + reference.FIDUCIAL.redshift(table["luminosity_distance"]))
        for table in mock.events.values()
    ]
    # The domain ends among the heaviest event's lightest samples.
    high = np.quantile(source_masses, 0.02, axis=1).max()

    def population():
        length_scale = pm.LogNormal.dist(np.log(0.3), 0.1)
        mass = sp.mass.HSGP("m", 4, high, length_scale=length_scale, basis=5)
        return sp.Population(mass)

    with pytest.warns(UserWarning, match="failed its checks"):
        idata = sp.sample(
            100, model=helpers.siren_model(*mock[:2], population, H0=68), random_seed=0
        )
    assert {"mass GP edge", "mass GP resolution"} <= set(sp.report(idata).failures)


def test_a_start_without_weight_is_left_for_one_with(mock):
    def population():
        return helpers.population(m_min=pm.Uniform("m_min", 2, 30))

    with pytest.warns(UserWarning, match="no weight at the starting point"):
        model = helpers.siren_model(*mock[:2], population, H0=68)
    posterior = Posterior(model, None, 0)
    assert posterior.density(posterior.start[None]) == -np.inf
    posterior.require_start()
    assert posterior.density(posterior.start[None]) > -np.inf


def test_a_transformed_model_with_other_terms(model):
    with pm.do(model, {"alpha": 3.0}) as fixed:
        pm.Normal("ladder", fixed["H0"], 0.5, observed=73.0)
        idata = sp.sample(random_seed=0, quiet=True)
    assert idata.posterior["H0"].mean().item() == pytest.approx(73, abs=0.1)
    assert set(idata.log_likelihood) == {"gw", "ladder"}


def test_two_likelihoods_share_a_cosmology(mock, model):
    names = list(mock.events)
    with pm.Model():
        cosmology, population = helpers.cosmology(pm.Uniform("H0", 20, 140)), own_population()
        for label, half in (("gw", names[:15]), ("gw_late", names[15:])):
            events = {name: mock.events[name] for name in half}
            sp.SpectralSiren(
                label, cosmology, population, selection=mock.injections, observed=events
            )
        idata = sp.sample(method="nuts", random_seed=0, quiet=True)
    assert sp.report(idata).trusted
    draw = {name: idata.posterior[name][0, 0].item() for name in ("H0", "alpha")}
    halves = [idata.log_likelihood[label][0, 0] for label in ("gw", "gw_late")]
    assert_allclose(np.concatenate(halves), helpers.terms_function(model)(**draw), atol=0.01)


def test_plots_need_only_the_result(idata):
    assert "H_0" in sp.plot.H0(idata).get_xlabel()
    masses, median = sp.plot.mass_spectrum(idata).lines[0].get_data()
    assert np.trapezoid(median, masses) == pytest.approx(1, abs=0.05)


def test_bad_calls(model):
    with pytest.raises(TypeError, match="inside `with"):
        sp.sample()
    with pytest.raises(ValueError, match="draws must be a positive integer"):
        sp.sample(0, model=model)
    with pm.Model(), pytest.raises(ValueError, match="no free variables"):
        sp.sample()
