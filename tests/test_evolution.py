"""FullPop, and masses that change with redshift."""

import numpy as np
import pymc as pm
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import sirenppl as sp
from sirenppl.inference.centring import Centring
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.progress import Phase
from sirenppl.inference.result import Recorder
from sirenppl.simulate.sources import Masses
from tests import helpers, reference

# The medians of GWTC-4.0.
FULL_POP = {
    "alpha_1": 2.52,
    "alpha_2": 1.79,
    "m_min": 0.99,
    "m_max": 93.8,
    "delta_min": 0.074,
    "delta_max": 0.035,
    "m_left": 2.33,
    "m_right": 7.23,
    "delta_left": 0.11,
    "delta_right": 0.14,
    "depth": 0.52,
    "peak_fraction": 0.18,
    "low_fraction": 0.72,
    "low_mean": 8.98,
    "low_width": 0.77,
    "high_mean": 26.7,
    "high_width": 7.8,
}
BREAK, BETAS = (2.33 + 0.11 + 7.23 - 0.14) / 2, (1.3, 2.62)
M = np.geomspace(0.99, 93.8, 400_001)
SPACE, CONSTANT = reference.Space(FlatLambdaCDM(80, 0.3065)), np.ones_like


def full_pop_shape(m):
    def broken(m):
        return (m / BREAK) ** -np.where(m < BREAK, 2.52, 1.79)

    peaks = 0.72 * reference.peak(m, 8.98, 0.77, 0.99) + 0.28 * reference.peak(m, 26.7, 7.8, 0.99)
    notch = 1 - 0.52 * reference.taper(m, 2.33, 0.11) * reference.taper(-m, -7.23, 0.14)
    tapers = reference.taper(m, 0.99, 0.074) * reference.taper(-m, -93.8, 0.035)
    return (0.82 * broken(m) / np.trapezoid(broken(M), M) + 0.18 * peaks) * notch * tapers


def full_pop_masses():
    norm, shape = 0.0, full_pop_shape(M)
    for beta, side in zip(BETAS, (M <= BREAK, M > BREAK), strict=True):
        norm += np.trapezoid(
            shape * M**-beta * cumulative_trapezoid(shape * M**beta * side, M, initial=0), M
        )
    return lambda m1, m2: (
        full_pop_shape(m1) * full_pop_shape(m2) * (m2 / m1) ** np.where(m2 <= BREAK, *BETAS) / norm
    )


def full_pop(beta_1=BETAS[0], **changes):
    return sp.Population(
        sp.mass.FullPop(**FULL_POP | changes), sp.pairing.Broken(beta_1, BETAS[1]), z_range=(0, 2)
    )


@pytest.fixture(scope="module")
def everything():
    return sp.simulate.catalogue(
        helpers.cosmology(), full_pop(), 20, samples=1000, injections=10_000, random_seed=0
    )


def test_full_pop_matches_its_formula(everything):
    m1, m2 = np.array([[1.4, 1.3], [3, 2], [9, 4], [9, 5], [30, 1.2], [90, 40]]).T
    assert_allclose(
        helpers.value(full_pop().mass_pdf(m1, m2)), full_pop_masses()(m1, m2), rtol=1e-3
    )
    terms = helpers.terms_function(helpers.siren_model(*everything[:2], full_pop))(H0=80)
    expected = reference.Likelihood(*everything[:2]).terms(
        SPACE, full_pop_masses(), CONSTANT, (0, 2)
    )
    assert_allclose(terms, expected, atol=0.005)


def test_a_drifting_mass_scale(mock):
    def population():
        peak = helpers.population()
        return sp.Population(peak.mass, peak.pairing, mass_scale=lambda z: 1 + 0.2 * z)

    static = reference.tapered_pairing(reference.power_law_peak(**helpers.PEAK), 1.1, 5.08, 4.83)

    def total(table):
        scale = 1 + 0.2 * SPACE.redshift(table["luminosity_distance"])
        weights = reference.weights(
            table, SPACE, lambda m1, m2: static(m1 / scale, m2 / scale) / scale**2, CONSTANT
        )
        return np.sum(weights * reference.covered(table, mock.injections.table))

    expected = np.log([total(t) / 600 for t in mock.events.values()]) - np.log(
        total(mock.injections.table) / mock.injections.total
    )
    assert_allclose(
        helpers.terms_function(helpers.siren_model(*mock[:2], population))(H0=80),
        expected,
        atol=0.01,
    )


def evolving(drift=0.0):
    mass = sp.mass.HSGP(
        "m",
        3,
        120,
        m_min=4,
        delta_m=3,
        length_scale=0.6,
        amplitude=1.5,
        slope=2.5,
        basis=12,
        evolves_to=2,
        evolution_scale=0.8,
        drift=drift,
    )
    return sp.Population(mass, sp.pairing.PowerLaw(1.0))


def evolving_primary(coefficients, z):
    """The reference's one-dimensional process, with coefficients that depend on the redshift."""
    box = 1.5 * np.log(3)
    rates = np.pi * np.arange(4) / box
    power = (5 / 0.8**2 + rates**2) ** -3
    t = np.log1p(min(z, 2)) + box / 6
    modes = np.sqrt(power / power.sum() * [1, 2, 2, 2]) * np.cos(rates * t)
    return reference.matern52_hsgp(coefficients.reshape(12, 4) @ modes, 0.6, 1.5, 2.5, 3, 120, 4, 3)


def test_an_evolving_process_matches_its_formula(mock):
    coefficients, nodes = np.random.default_rng(0).normal(size=48), np.geomspace(1, 3, 60) - 1
    pairs = [reference.tapered_pairing(evolving_primary(coefficients, z), 1.0, 4, 3) for z in nodes]

    def total(table):
        place = np.interp(SPACE.redshift(table["luminosity_distance"]), nodes, np.arange(60))

        def masses(m1, m2):
            return sum(
                (1 - np.abs(place - k)).clip(0) * pair(m1, m2) for k, pair in enumerate(pairs)
            )

        return reference.weights(table, SPACE, masses, CONSTANT) @ reference.covered(
            table, mock.injections.table
        )

    events = {name: mock.events[name] for name in list(mock.events)[:5]}
    expected = np.log([total(t) / 600 for t in events.values()]) - np.log(
        total(mock.injections.table) / mock.injections.total
    )
    terms = helpers.terms_function(helpers.siren_model(events, mock.injections, evolving))
    assert_allclose(terms(H0=80, m_coefficients=coefficients), expected, atol=0.01)


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "JAX"])
@pytest.mark.parametrize("kind", ["full_pop", "evolving"])
def test_gradient_matches_finite_differences(everything, mock, kind, mode):
    def free_full_pop():
        return full_pop(
            pm.Normal("beta_1", 1.3),
            m_right=pm.Uniform("m_right", 5, 9),
            m_max=pm.Uniform("m_max", 80, 100),
        )

    data, population = (everything, free_full_pop) if kind == "full_pop" else (mock, evolving)
    model = helpers.siren_model(*data[:2], population)
    point = {name: value + 0.1 for name, value in model.initial_point().items()}
    direction = {
        name: np.random.default_rng(0).normal(size=value.shape) for name, value in point.items()
    }
    logp = model.compile_logp(mode="FAST_COMPILE")
    with np.errstate(all="ignore"):
        (expected,) = helpers.finite_differences(
            lambda t: logp({k: v + t[0] * direction[k] for k, v in point.items()}), [0.0], 1e-7
        )
        gradient = model.compile_dlogp(mode=mode)(point)
    assert gradient @ np.hstack(
        [direction[value.name] for value in model.value_vars]
    ) == pytest.approx(expected, rel=1e-3)


def test_the_simulator_draws_from_these_models():
    rng, masses = np.random.default_rng(0), full_pop_masses()
    drawn = Masses(full_pop(), both_masses=True).draw(np.zeros(20_000), rng)
    m = np.geomspace(0.99, 93.8, 1500)
    joint = masses(m[:, None], m) * np.outer(m, m) * (np.tri(1500) - np.eye(1500) / 2)
    for name, axis in (("mass_1", 1), ("mass_2", 0)):
        below = cumulative_trapezoid(joint.sum(axis=axis), initial=0)
        assert (
            stats.kstest(
                drawn[name], lambda x, below=below: np.interp(x, m, below / below[-1])
            ).pvalue
            > 1e-3
        )
    drifting = sp.Population(sp.mass.PowerLaw(0, 10, 20), mass_scale=lambda z: 1 + z / 2)
    drawn = Masses(drifting, both_masses=False).draw(np.ones(5000), rng)
    assert stats.kstest(drawn["mass_1"], stats.uniform(30, 30).cdf).pvalue > 1e-3


def test_bad_combinations():
    with pytest.raises(ValueError, match="needs m_break"):
        sp.Population(sp.mass.PowerLaw(2, 5, 50), sp.pairing.Broken(1, 2)).mass_pdf(10, 8)
    with pm.Model(), pytest.raises(ValueError, match=r"evolves takes pairing\.PowerLaw"):
        sp.Population(sp.mass.HSGP("m", 3, 90, evolves_to=2), sp.pairing.Independent(1)).mass_pdf(
            10, 8
        )
    with pytest.raises(TypeError, match="mass_scale must be a function"):
        sp.Population(sp.mass.PowerLaw(2, 5, 50), mass_scale=0.3)


def test_an_evolving_process_slides_by_default():
    masses, scale = np.array([8.0, 20.0, 60.0]), 2**0.3
    densities = []
    for drift, factor in ((0.0, 1.0), (0.3, scale)):
        with pm.Model() as model:
            population = evolving(drift)
        pair = population.mass_pdf(masses * factor, 6 * factor, 1.0) * factor**2
        both = pm.math.stack([population.mass.pdf(masses * factor, 1.0) * factor, pair])
        densities.append(both.eval({model.free_RVs[0]: np.cos(range(48))}, mode="FAST_COMPILE"))
    assert densities[0].min() > 0
    assert_allclose(*densities, rtol=1e-9)
    with pm.Model() as model:
        sp.mass.HSGP("m", 3, 90, evolves_to=2)
    assert model["m_drift"] in model.free_RVs


def test_an_evolving_process_can_be_recentred_and_recorded(mock):
    posterior = Posterior(helpers.siren_model(*mock[:2], evolving), None, 0)
    rng = np.random.default_rng(0)
    rows, gradients = 0.3 * rng.normal(size=(2, 60, len(posterior.start)))
    centring = Centring(posterior)
    centring.learn(rows, gradients)
    there = centring.convert(rows, gradients, to_sampler=True)
    assert_allclose(centring.convert(*there, to_sampler=False)[0], rows, atol=1e-8)
    recorder = Recorder(posterior)
    idata = recorder.record(rows[None], recorder.evaluate(rows), posterior.full_data, Phase(), rng)
    spectrum = idata.curves["gw_mass_spectrum"][0, 0]
    assert spectrum.integrate("gw_mass") == pytest.approx(1, abs=0.02)
    assert idata.diagnostics["gw_events_at_mass_edge"] < 0.5
