import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sirenppl as sp
from tests import reference
from tests.helpers import PEAK, value

M = np.geomspace(1, 400, 40_001)


def broken(m):
    knee = 5 + 0.4 * 85
    slope = np.where(m < knee, 1.6, 5.6)
    return (m / knee) ** -slope * (m <= 90) * reference.taper(m, 5, 4)


def multi_peak(m):
    peaks = 0.7 * reference.peak(m, 10, 1, 5) + 0.3 * reference.peak(m, 35, 4, 5)
    return (0.8 * reference.power_law(m, 3, 5, 90) + 0.2 * peaks) * reference.taper(m, 5, 4)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (sp.mass.PowerLaw(2.3, 5, 80), lambda m: reference.power_law(m, 2.3, 5, 80)),
        (sp.mass.PowerLawPeak(**PEAK), reference.power_law_peak(**PEAK)),
        (sp.mass.BrokenPowerLaw(1.6, 5.6, 5, 90, 4, 0.4), broken),
        (sp.mass.MultiPeak(3, 5, 90, 4, 0.2, 0.7, 10, 1, 35, 4), multi_peak),
        (
            sp.mass.Custom(lambda m: pt.exp(-m / 9), 3, 70),
            lambda m: np.exp(-m / 9) * (m >= 3) * (m <= 70),
        ),
    ],
)
def test_mass_models_match_their_formulae(model, shape):
    assert_allclose(
        value(model.pdf(M)), reference.normalised(shape, 1, 400)(M), rtol=1e-4, atol=1e-30
    )


def test_no_hidden_upper_mass_limit():
    model = sp.mass.PowerLawPeak(3, 5, 200, 4, 0.1, 95, 10)
    assert_allclose(np.trapezoid(value(model.pdf(M)), M), 1, rtol=1e-5)
    below, above, heavy = value(model.pdf([99.9999, 100.0001, 150]))
    assert heavy > 0
    assert_allclose(below, above, rtol=1e-4)


def test_a_peak_may_reach_beyond_m_max():
    parameters = PEAK | {"m_max": 50, "peak_mean": 48, "peak_width": 9}
    expected = reference.power_law_peak(**parameters)(M)
    assert expected[np.searchsorted(M, 80)] > 0
    assert_allclose(
        value(sp.mass.PowerLawPeak(**parameters).pdf(M)), expected, rtol=1e-4, atol=1e-30
    )


@pytest.mark.parametrize("slope", [-1, -1 + 1e-9, -1 - 1e-9])
def test_singular_slope(slope):
    x = pt.dscalar()
    gradient = pt.grad(pt.log(sp.mass.PowerLaw(-x, 5, 80).pdf(33.0)), x)
    assert_allclose(gradient.eval({x: slope}, mode="FAST_COMPILE"), np.log(33 / 20), atol=1e-6)


@pytest.mark.parametrize("beta", [-4, -1, 0, 12])
@pytest.mark.parametrize("m1", [5.001, 5.1, 6, 9.8, 80])
def test_conditional_secondary_is_normalised(beta, m1):
    mass = sp.mass.PowerLawPeak(**PEAK | {"m_min": 5, "delta_m": 4.8})
    m2 = np.linspace(4.9, m1, 20_001)
    joint = value(sp.Population(mass, sp.pairing.PowerLaw(beta)).mass_pdf(m1, m2))
    assert (joint >= 0).all()
    if m1 >= 6:
        assert_allclose(np.trapezoid(joint, m2) / value(mass.pdf(m1)), 1, atol=1e-3)


@given(
    st.sampled_from([sp.pairing.PowerLaw, sp.pairing.Independent]),
    st.floats(-4, 8),
    st.floats(-2, 8),
    st.floats(2, 10),
    st.floats(0.5, 10),
)
def test_joint_density_integrates_to_one(pairing, beta, alpha, m_min, delta_m):
    population = sp.Population(sp.mass.PowerLaw(alpha, m_min, 60, delta_m), pairing(beta))
    m1, share = np.geomspace(m_min, 61, 1500)[:, None], np.linspace(0, 1, 600)
    m2 = np.minimum(m_min * (m1 / m_min) ** share, m1)
    marginal = np.trapezoid(value(population.mass_pdf(m1, m2)), m2, axis=1)
    assert_allclose(np.trapezoid(marginal, m1[:, 0]), 1, atol=3e-3)


def test_no_pairing_is_uniform_in_mass_ratio():
    mass = sp.mass.PowerLawPeak(**PEAK)
    joint = value(sp.Population(mass).mass_pdf(30, [0.2, 1, 4, 29, 31]))
    assert_allclose(joint / value(mass.pdf(30)), np.array([0, 1, 1, 1, 0]) / 30 / 0.99, rtol=1e-4)


def test_rates():
    z = np.linspace(0, 8, 30)
    expected = reference.madau_dickinson(2.7, 2.9, 1.9)(z)
    assert_allclose(value(sp.rate.MadauDickinson(2.7, 2.9, 1.9)(z)), expected)
    assert_allclose(value(sp.rate.PowerLaw(1.5)(z)), (1 + z) ** 1.5)
    assert_allclose(value(sp.rate.Custom(lambda z: 7 * pt.exp(-z))(z)), np.exp(-z))


def fixed_process(kernel, **options):
    """ln p(m) + ln m as a function of the coefficients."""
    with pm.Model() as model:
        mass = sp.mass.HSGP("m", 2, 150, kernel=kernel, amplitude=1.3, slope=1, **options)
    return model, mass


@pytest.mark.parametrize(
    ("kernel", "covariance"),
    [
        ("matern52", pm.gp.cov.Matern52),
        ("matern32", pm.gp.cov.Matern32),
        ("expquad", pm.gp.cov.ExpQuad),
    ],
)
def test_process_has_its_kernel_everywhere_in_the_domain(kernel, covariance):
    model, mass = fixed_process(kernel, length_scale=0.4, basis=150)
    x = np.linspace(np.log(2), np.log(150), 25)
    function = pytensor.function(
        [model["m_coefficients"]], mass.process(pt.constant(x)), mode="FAST_COMPILE"
    )
    features = np.array([function(row) for row in np.eye(150)])
    assert_allclose(
        features.T @ features, value(1.3**2 * covariance(1, 0.4)(x[:, None])), atol=0.01
    )


def test_process_is_fixed_and_has_no_mirror_image():
    model, mass = fixed_process("matern52", length_scale=0.4, basis=40)
    point = {model["m_coefficients"]: np.random.default_rng(0).normal(size=40)}
    narrow, wide = (
        mass.pdf(m).eval(point, mode="FAST_COMPILE") for m in ([30, 31], [30, 1, 160, 900])
    )
    expected = reference.matern52_hsgp(*point.values(), 0.4, 1.3, 1, 2, 150, 0, 0)(np.array(30.0))
    assert narrow[0] == wide[0] == pytest.approx(expected, rel=3e-3)
    assert not wide[1:].any()


def test_spectrum_does_not_underflow():
    with pm.Model() as model:
        scale = pm.LogNormal("scale", np.log(4.3), 0.01)
        mass = sp.mass.HSGP("m", 2, 150, kernel="expquad", basis=200, length_scale=scale)
        pm.Potential("probe", pt.log(mass.pdf(30.0)))
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        point = model.initial_point() | {"m_coefficients": np.ones(200)}
        assert np.isfinite(model.compile_logp()(point))
        assert np.isfinite(model.compile_dlogp()(point)).all()


def test_default_priors_and_the_basis_follow_the_length_scale():
    with pm.Model() as model:
        default = sp.mass.HSGP("a", 2, 150).process
        smooth = sp.mass.HSGP("b", 2, 150, length_scale=pm.LogNormal.dist(0, 0.1)).process
        sp.rate.HSGP("c", 2, amplitude=pm.HalfNormal("own"))
    scales, amplitudes = pm.draw(
        [default.length_scale, default.amplitude], 4000, random_seed=0, mode="FAST_COMPILE"
    )
    assert np.mean(scales < 0.45) == pytest.approx(0.05, abs=0.012)
    assert np.mean(amplitudes > 3) == pytest.approx(0.05, abs=0.012)
    assert np.mean(scales < default.shortest_resolved) < 0.006
    assert smooth.basis < default.basis / 5
    assert {"b_length_scale", "own"} <= {rv.name for rv in model.free_RVs}
    assert "c_amplitude" not in model.named_vars


def test_rate_process_is_one_nearby_and_zero_beyond_its_domain():
    with pm.Model():
        rate = sp.rate.HSGP("r", 2)
    draws = pm.draw(rate([0, 1, 2.1]), 5, random_seed=0, mode="FAST_COMPILE")
    assert_allclose(draws[:, [0, 2]], [[1, 0]] * 5)
    assert draws[:, 1].std() > 0
    assert sp.Population(rate=rate).z_range == (0, 2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sp.mass.HSGP("m", 2, 150), "inside `with pm.Model"),
        (lambda: sp.rate.HSGP("r", 2), "inside `with pm.Model"),
        (lambda: sp.mass.PowerLaw(2, 80, 5), "m_min .* must be below m_max"),
        (lambda: sp.mass.PowerLawPeak(**PEAK | {"peak_fraction": 1.2}), "peak_fraction"),
        (lambda: sp.mass.PowerLawPeak(**PEAK | {"delta_m": -1}), "delta_m"),
        (lambda: sp.mass.HSGP("m", 2, 150, delta_m=3), "give m_min"),
        (lambda: sp.Population(sp.rate.PowerLaw(1)), "mass must be a model from sp.mass"),
        (lambda: sp.Population(rate=lambda z: z), "sp.rate.Custom"),
        (lambda: sp.Population(z_range=(2, 1)), "z_range"),
    ],
)
def test_bad_components_name_the_cause(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
