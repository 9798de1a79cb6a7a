import astropy.cosmology
import astropy.units as u
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sirenppl as sp
from tests.helpers import finite_differences, value

Z = np.geomspace(1e-4, 10, 60)
MODELS = [
    ("FlatLambdaCDM", {"H0": 67.9, "Om0": 0.3065}),
    ("FlatLambdaCDM", {"H0": 200, "Om0": 0.01}),
    ("LambdaCDM", {"H0": 70, "Om0": 0.3, "Ode0": 0.4}),
    ("LambdaCDM", {"H0": 70, "Om0": 0.4, "Ode0": 0.9}),
    ("LambdaCDM", {"H0": 70, "Om0": 0.3, "Ode0": 0.7}),
    ("FlatwCDM", {"H0": 20, "Om0": 0.25, "w0": -2.5}),
    ("Flatw0waCDM", {"H0": 73, "Om0": 0.25, "w0": -0.6, "wa": 0.9}),
    ("w0waCDM", {"H0": 73, "Om0": 0.3, "Ode0": 0.8, "w0": -1.2, "wa": -0.7}),
]


@pytest.mark.parametrize(("name", "parameters"), MODELS)
def test_matches_astropy(name, parameters):
    ours, theirs = getattr(sp, name)(**parameters), getattr(astropy.cosmology, name)(**parameters)
    for method in ("H", "comoving_distance", "luminosity_distance", "differential_comoving_volume"):
        assert_allclose(
            value(getattr(ours, method)(Z)), getattr(theirs, method)(Z).value, rtol=1e-7
        )
    assert_allclose(value(ours.efunc(Z)), theirs.efunc(Z), rtol=1e-12)
    assert_allclose(value(ours.redshift(theirs.luminosity_distance(Z))), Z, rtol=1e-7)


@pytest.mark.parametrize("mode", ["NUMBA", "JAX"])
def test_gradients_match_finite_differences_even_in_flat_space(mode):
    x = pt.vector(shape=(8,))
    model = sp.w0waCDM(*(x[k] for k in range(5)), propagation=sp.propagation.Xi(x[5], 1.9))
    outputs = [model.differential_comoving_volume(x[6]), model.gw_redshift(1e3 * x[7])]
    total = pt.log(outputs[0]) + 3 * pt.log(outputs[1])
    function = pytensor.function([x], [total, pt.grad(total, x)], mode=mode)
    for Ode0 in (0.7, 0.5, 0.9):
        point = np.array([70, 0.3, Ode0, -0.9, 0.2, 1.3, 0.8, 5.0])
        expected = finite_differences(lambda p: function(p)[0], point, 1e-5)
        assert_allclose(function(point)[1], expected, rtol=1e-3, atol=1e-7)


def test_nothing_is_clamped():
    model = sp.FlatLambdaCDM(200, 0.3)
    far = astropy.cosmology.FlatLambdaCDM(200, 0.3)
    z = value(model.redshift([0, 1e-3, 20_000, 1e6]))
    assert_allclose(far.luminosity_distance(z).value, [0, 1e-3, 20_000, 1e6], rtol=1e-6, atol=1e-12)


def test_a_distance_that_is_never_reached_has_no_redshift():
    assert np.isnan(value(sp.FlatLambdaCDM(70, 0.3).redshift(-5.0)))
    bouncing = sp.LambdaCDM(70, 0.1, 1.6)
    assert not value(bouncing.ladder(10).is_valid)
    assert np.isnan(value(bouncing.redshift(1e6)))


def test_quantities_are_converted():
    model = sp.FlatLambdaCDM(70e3 * u.m / u.s / u.Mpc, 0.3)
    assert_allclose(
        value(model.redshift(1 * u.Gpc)), value(sp.FlatLambdaCDM(70, 0.3).redshift(1e3))
    )
    with pytest.raises(ValueError, match="H0 is in"):
        sp.FlatLambdaCDM(70 * u.kg, 0.3)


def test_propagation_changes_only_the_wave():
    model = sp.FlatLambdaCDM(70, 0.3, propagation=sp.propagation.Xi(1.8, 1.91))
    light = astropy.cosmology.FlatLambdaCDM(70, 0.3).luminosity_distance(Z).value
    wave = light * (1.8 - 0.8 / (1 + Z) ** 1.91)
    assert_allclose(value(model.luminosity_distance(Z)), light, rtol=1e-8)
    assert_allclose(value(model.gw_distance(Z)), wave, rtol=1e-8)
    assert_allclose(value(model.gw_redshift(wave)), Z, rtol=1e-7)


def test_works_alone_in_a_model():
    distances = astropy.cosmology.FlatLambdaCDM(73, 0.3).luminosity_distance(Z).value
    with pm.Model(), pytensor.config.change_flags(mode="FAST_COMPILE"):
        model = sp.FlatLambdaCDM(pm.Uniform("H0", 20, 140), pm.Uniform("Om0", 0, 1))
        pm.Normal("d", model.luminosity_distance(Z), distances / 100, observed=distances)
        best = pm.find_MAP(progressbar=False, jitter=False, return_inferencedata=True).posterior
    assert_allclose([best["H0"].item(), best["Om0"].item()], [73, 0.3], rtol=1e-3)


@pytest.mark.parametrize("bad", [{"H0": -70}, {"H0": np.nan}, {"Om0": -0.1}, {"H0": [60, 70]}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        sp.FlatLambdaCDM(**{"H0": 70, "Om0": 0.3} | bad)


@given(st.floats(10, 300), st.floats(0.02, 1), st.floats(-3, -0.3), st.floats(-1, 1))
def test_redshift_inverts_distance(H0, Om0, w0, wa):
    model = sp.Flatw0waCDM(H0, Om0, w0, wa)
    assert_allclose(value(model.redshift(model.luminosity_distance(Z))), Z, rtol=1e-7)
