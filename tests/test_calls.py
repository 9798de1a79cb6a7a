"""What a newcomer's mistakes, and the import, do."""

import math
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from astropy.cosmology import Planck18
from scipy import stats

import sirenppl as sp
from sirenppl.inference.backends import choice
from tests import helpers

COSMOLOGY, POPULATION = helpers.cosmology(), helpers.population()


def uniform(name):
    return pm.Uniform(name, 1, 2)


def spectral(mock, *parts, **data):
    data = {"selection": mock.injections, "observed": mock.events} | data
    return sp.SpectralSiren("gw", *parts, **data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: spectral(m, POPULATION, COSMOLOGY), "got Population. Check the order"),
        (lambda m: spectral(m, Planck18, POPULATION), "astropy's FlatLambdaCDM. Declare it with"),
        (lambda m: spectral(m, COSMOLOGY, POPULATION, selection=m.events), "of type Injections"),
        (lambda m: sp.SpectralSiren("gw", COSMOLOGY, POPULATION, m.injections), "selection=, obs"),
        (lambda m: sp.DarkSiren("gw", COSMOLOGY, None, observed=[]), "missing.*'selection'"),
        (lambda m: sp.write_events("events.h5", m.events), "got str. Check the order"),
        (lambda m: sp.FlatLambdaCDM(0.3, 70), "in km/s/Mpc, and comes before Om0"),
        (lambda m: sp.FlatLambdaCDM(uniform("Om0"), uniform("H0")), "'Om0' was given in the place"),
        (lambda m: sp.mass.PowerLaw(uniform("m_min"), 3, 80), r"write alpha=m_min"),
        (lambda m: sp.FlatLambdaCDM((20, 140), 0.3), "H0 must be a scalar"),
        (lambda m: sp.FlatLambdaCDM(stats.uniform(), 0.3), r"such as pm.Uniform\('H0'"),
        (lambda m: sp.FlatLambdaCDM(70, 0.3, propagation=1.2), "of type Xi"),
        (lambda m: sp.FlatLambdaCDM(H_0=70, Om0=0.3), "'H_0'. Did you mean 'H0'"),
        (lambda m: sp.mass.PowerLaw(3, mmin=5, m_max=80), "Did you mean 'm_min'"),
        (lambda m: sp.sample(random_sed=1), "Did you mean 'random_seed'"),
        (lambda m: sp.read_injections("a.h5", ifar=1), "Did you mean 'far'"),
        (lambda m: sp.Cone(1, 2, 3, dist=400, scatter=0.1), "Cone: .*Did you mean 'distance'"),
        (lambda m: sp.Hosts(m.events), r"missing.*'completeness'"),
    ],
)
def test_a_wrong_call_says_what_to_do(mock, call, message):
    with pm.Model(), pytest.raises((TypeError, ValueError), match=message):
        call(mock)


def test_one_variable_may_fill_two_places():
    with pm.Model():
        slope = uniform("alpha_1")
        assert "alpha_1, alpha_1" in repr(sp.mass.BrokenPowerLaw(slope, slope, 5, 80, 3, 0.5))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x < 30, x, 1),
        lambda x: np.interp(x, [0, 100], [1, 2]),
        lambda x: np.maximum(x, 1),
        lambda x: math.exp(-x),
        lambda x: stats.norm.pdf(x, 30, 5),
        lambda x: x if x > 3 else 1,
        lambda x: None,
    ],
)
def test_numpy_on_a_tensor_points_to_pm_math(function):
    for use in (
        lambda: sp.mass.Custom(function, 5, 80).cell_density(),
        lambda: sp.rate.Custom(function)([0.1, 0.2]),
        lambda: sp.Population(POPULATION.mass, mass_scale=function).mass_pdf(20, 10),
    ):
        with pytest.raises(TypeError, match=r"Use pm\.math"):
            use()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    assert choice.choose("auto") == "numba"
    with pytest.raises(ImportError, match=r"pip install 'sirenppl\[jax\]'"):
        choice.choose("jax")


def test_the_references_follow_the_model(mock):
    cone, host = sp.Cone(1, 2, 3, 40, 0.1), sp.Counterpart(0.01, 0.001)
    with pm.Model():
        gravity = sp.propagation.Xi(1.2, 2)
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 20, 140), 0.3, propagation=gravity)
        cut = sp.selection.DistanceCut(100, 0.1)
        sp.BrightSiren("gw", cosmology, {"a": host}, selection=cut, observed={"a": cone})
        table = sp.references(sp.sample(50, details=False, quiet=True))
    assert list(table["method"]) == ["likelihood", "BrightSiren", "Xi"]


def test_importing_prints_nothing_and_changes_no_setting():
    """Nor does the first use of each public name."""
    script = """
import logging, os, sys, warnings
import arviz, matplotlib, numba, numpy, pymc, pytensor.link.numba.dispatch, scipy.stats

def settings():
    return (
        dict(os.environ), numpy.geterr(), numpy.get_printoptions(), matplotlib.rcParams.copy(),
        [getattr(pytensor.config, k) for k in ("floatX", "mode", "linker", "numba__fastmath")],
        list(logging.root.handlers), logging.root.level,
        list(warnings.filters), sys.getrecursionlimit(),
    )

settings()
before = settings()
import sirenppl
assert [name for name in sys.modules if name.startswith("sirenppl")] == ["sirenppl"]
from sirenppl import *
assert settings() == before, [pair for pair in zip(settings(), before) if pair[0] != pair[1]]
assert "jaxlib" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout + done.stderr, done.returncode) == ("", 0)
