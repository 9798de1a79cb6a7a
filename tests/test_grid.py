"""The grid, and the weighing of modes after NUTS."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import sirenppl as sp
from sirenppl.inference import grid
from tests import many_modes, scenes


def distance_from(draws, cdf):
    return stats.kstest(np.ravel(draws), cdf).statistic


def test_one_event_with_many_modes():
    idata = sp.sample(10_000, model=many_modes.model(), random_seed=0, quiet=True)
    assert idata.attrs["method"] == "grid"
    assert distance_from(idata.posterior["H0"], many_modes.cdf()) < 0.01
    assert len(np.unique(idata.posterior["H0"])) == 40_000


@pytest.mark.parametrize("free", [("Om0",), ("Om0", "gamma")])
def test_modes_in_two_and_three_dimensions(free):
    idata = sp.sample(10_000, model=many_modes.model(free), random_seed=0, quiet=True)
    assert distance_from(idata.posterior["H0"], many_modes.cdf(free)) < 0.01


def test_nuts_gives_modes_their_weights():
    free = ("Om0", "gamma", "f")
    idata = sp.sample(model=many_modes.model(free), random_seed=0, quiet=True)
    assert idata.attrs["method"] == "nuts"
    assert "separate modes" in repr(sp.report(idata))
    assert sp.report(idata).trusted
    assert stats.kstest(np.ravel(idata.posterior["H0"]), many_modes.cdf(free)).pvalue > 1e-3
    idata["diagnostics"]["mode_jumps"] = 1.0
    assert sp.report(idata).failures == ["modes"]


def test_a_thin_slanting_peak_and_its_evidence():
    correlation = np.array([[1, -0.999, 0.9], [-0.999, 1, -0.91], [0.9, -0.91, 1]])
    widths, mean = np.array([0.05, 0.002, 0.01]), np.array([73.0, 0.25, -1.0])
    with pm.Model():
        x = [pm.Uniform("H0", 20, 140), pm.Uniform("Om0", 0, 1), pm.Uniform("w0", -3, 0)]
        pm.MvNormal("y", pm.math.stack(x), correlation * np.outer(widths, widths), observed=mean)
        idata = sp.sample(10_000, random_seed=0, quiet=True)
    for name, centre, width in zip(("H0", "Om0", "w0"), mean, widths, strict=True):
        assert distance_from(idata.posterior[name], stats.norm(centre, width).cdf) < 0.01
    assert idata.attrs["log_evidence"] == pytest.approx(-np.log(360), abs=0.02)


@pytest.mark.parametrize(
    ("declare", "expected"),
    [
        (lambda: pm.Cauchy("x", 70, 3), stats.cauchy(70, 3)),
        (lambda: pm.Gamma("x", 0.3, 2), stats.gamma(0.3, scale=0.5)),
        (lambda: pm.Normal("y", pm.Flat("x"), 0.01, observed=500), stats.norm(500, 0.01)),
        (
            lambda: pm.Potential("cut", pm.math.switch(pm.Normal("x") > 0.77, 0, -np.inf)),
            stats.truncnorm(0.77, np.inf),
        ),
    ],
)
def test_tails_and_edges(declare, expected):
    with pm.Model():
        declare()
        idata = sp.sample(100_000, random_seed=0, quiet=True)
    assert distance_from(idata.posterior["x"], expected.cdf) < 0.004


def test_the_result_is_like_any_other(tmp_path):
    rng = np.random.default_rng(0)
    table = scenes.galaxies(5000, rng)
    events = scenes.observed(scenes.events("cone", table, 12, 0.1, rng, area=200))
    hosts = sp.Hosts(table, completeness=0.9)
    model = scenes.dark_model(hosts, events, sp.selection.DistanceCut(scenes.THRESHOLD, 0.1))
    idata, again = (sp.sample(model=model, random_seed=0, quiet=True) for _ in range(2))
    xr.testing.assert_equal(idata.posterior.to_dataset(), again.posterior.to_dataset())
    idata.to_netcdf(tmp_path / "fit.nc")
    loaded = xr.load_datatree(tmp_path / "fit.nc")
    assert repr(sp.report(loaded)) == repr(sp.report(idata))
    assert az.ess(loaded)["H0"] > 3000
    assert np.isfinite(az.loo(loaded).elpd)
    H0s = loaded.posterior["H0"][0, :3].values
    assert_allclose(loaded.log_likelihood["gw"][0, :3], scenes.terms_at(model, H0s), atol=1e-4)


def test_an_unresolved_grid_fails_the_fit(monkeypatch):
    monkeypatch.setattr(grid, "_MOST_EVALUATIONS", 10)
    with pytest.warns(UserWarning, match="failed its checks.*grid"):
        sp.sample(model=many_modes.model(), random_seed=0, quiet=True)


def test_bad_calls():
    with pm.Model():
        pm.Normal("x", shape=4)
        with pytest.raises(ValueError, match="up to 3 free numbers"):
            sp.sample(method="grid")
        with pytest.raises(ValueError, match="method must be"):
            sp.sample(method="emcee")
    with pm.Model():
        pm.Potential("never", pm.math.switch(pm.Normal("x") < np.inf, -np.inf, 0))
        with pytest.raises(ValueError, match="zero all over the grid"):
            sp.sample(quiet=True)
