"""JAX on two virtual devices, and compiled code that serves several data sets."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import sirenppl as sp
from sirenppl.inference.backends import on_jax, program
from sirenppl.inference.posterior import Posterior
from tests import helpers, many_modes
from tests.test_grid import distance_from

ON_TWO_DEVICES = """
import arviz as az, jax, numpy as np, sirenppl as sp
from sirenppl.inference.backends import program
from tests import helpers

mock = sp.simulate.catalogue(
    helpers.cosmology(), helpers.population(), 12, samples=600, injections=6000, random_seed=0
)
model = helpers.siren_model(*mock[:2])
exact = sp.sample(model=model, random_seed=0, quiet=True).posterior["H0"]
idata = sp.sample(500, model=model, method="nuts", backend="jax", random_seed=0, quiet=True)
H0 = idata.posterior["H0"]
(engine,) = (e for e in program._compiled.values() if hasattr(e, "run"))
assert engine._mesh.size == len(jax.devices()) == 2
assert (idata.attrs["backend"], H0.dtype) == ("jax", np.float64)
assert idata.diagnostics["points_used"] < idata.diagnostics["points_given"] / 3
assert sp.report(idata).trusted
assert abs(H0.mean() - exact.mean()) < 4 * np.hypot(az.mcse(H0), az.mcse(exact))
assert abs(H0.std() / exact.std() - 1) < 0.12
"""


def test_compressed_nuts_on_two_devices_matches_the_grid():
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", ON_TWO_DEVICES]
    assert (
        subprocess.run(command, cwd=helpers.ROOT, env=os.environ | flags, check=False).returncode
        == 0
    )


def test_the_grid_on_jax_in_small_blocks(monkeypatch):
    monkeypatch.setattr(on_jax, "_ROWS_TIMES_POINTS", 500_000)
    idata = sp.sample(2000, model=many_modes.model(), backend="jax", random_seed=0, quiet=True)
    assert distance_from(idata.posterior["H0"], many_modes.cdf()) < 0.022


def test_chains_that_are_made_of_legs(monkeypatch):
    monkeypatch.setattr(on_jax, "_FEWEST_CHAINS", 12)
    with pm.Model():
        pm.Normal("x", [0, 5, -300, 1], [1, 0.01, 30, 2])
        idata = sp.sample(1001, backend="jax", random_seed=0, quiet=True)
    x = idata.posterior["x"].values
    assert x.shape == (4, 1001, 4)
    assert np.abs((x.mean(axis=(0, 1)) - [0, 5, -300, 1]) / [1, 0.01, 30, 2]).max() < 0.07
    assert x.std(axis=(0, 1)) == pytest.approx([1, 0.01, 30, 2], rel=0.07)


def test_sirens_with_other_data_have_one_program_and_another_prior_has_its_own(mock):
    def compiled(names, H0=140, fraction=0.2):
        events, found = mock.events.select(names), mock.injections.subsample(fraction, 0)
        with pm.Model() as model:
            cosmology = helpers.cosmology(pm.Uniform("H0", 20, H0))
            sp.SpectralSiren(
                "gw", cosmology, helpers.population(), selection=found, observed=events
            )
        position = pt.dvector()
        density = Posterior(model, None, 0).log_density(position, 1.0, 0.0)
        return program.Program(position, [density]).compile(compiler)

    def compiler(inputs, outputs):
        return object()

    names = list(mock.events)
    assert compiled(names[:8]) is compiled(names[8:16], fraction=0.21)
    assert compiled(names[:8]) is not compiled(names[:8], H0=100)


@pytest.mark.parametrize("method", ["grid", "nuts"])
def test_reused_code_sees_the_new_data(method):
    sizes = []
    for value in (10.0, -4.0):
        with pm.Model():
            pm.Normal("y", pm.Normal("x"), 1, observed=pm.Data("value", value))
            idata = sp.sample(method=method, random_seed=0, quiet=True)
        assert idata.posterior["x"].mean() == pytest.approx(value / 2, abs=0.08)
        sizes.append(set(program._compiled))
    assert sizes[0] == sizes[1]


def test_an_unknown_back_end_is_refused():
    with pytest.raises(ValueError, match="backend must be"):
        sp.sample(model=many_modes.model(), backend="torch")


@pytest.mark.long
def test_a_seed_gives_the_same_draws_from_fresh_and_from_cached_code(tmp_path):
    script = ON_TWO_DEVICES.partition("exact =")[0] + (
        "idata = sp.sample(50, model=model, method='nuts', random_seed=0, quiet=True)\n"
        "print(idata.posterior['H0'].values.tolist())"
    )
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}", "NUMBA_CACHE_DIR": str(tmp_path)}
    command, variables = [sys.executable, "-c", script], os.environ | caches
    fresh, cached = (
        subprocess.check_output(command, cwd=helpers.ROOT, env=variables) for _ in "ab"
    )
    assert fresh == cached
