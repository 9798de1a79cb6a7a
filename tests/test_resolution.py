"""A feature that is finer than the likelihood's tables is noticed."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import sirenppl as sp
from sirenppl.mass.base import CELLS
from sirenppl.numerics.evaluation import evaluate_fixed, interpret
from tests import helpers
from tests.test_evolution import full_pop

LIMITS = {"mass": 0.005, "rate": 0.03}
# Midway between two cells' centres, for a model from 5 to 80.
BETWEEN = 5 * 16 ** (500 / CELLS)


def errors(population):
    found = population.resolution_errors()
    return dict(zip(found, evaluate_fixed(list(found.values()), "A test"), strict=True))


def failures(population):
    return [name for name, error in errors(population).items() if error > LIMITS[name]]


def spike(x, middle, width):
    return pt.exp(-(((x - middle) / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))


def with_rate(rate):
    return sp.Population(rate=sp.rate.Custom(rate))


def test_a_peak_that_no_cell_sees_is_misplaced_whole():
    mass = sp.mass.Custom(lambda m: 0.9 / 75 + 0.1 * spike(m, BETWEEN, 0.004), 5, 80)
    assert errors(sp.Population(mass))["mass"] == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize(
    ("population", "expected"),
    [
        (sp.Population(), []),
        (helpers.population(), []),
        (helpers.population(delta_m=0, alpha=8), []),
        (helpers.population(peak_width=0.4), []),
        (full_pop(), []),
        (sp.Population(sp.mass.Custom(lambda m: pt.where(m < 11, 9, 1) / m**2, 5, 80)), []),
        (with_rate(lambda z: pt.where(z < 2, (1 + z) ** 3, 27)), []),
        (with_rate(lambda z: pt.where(z < 0.7, 1, 0)), []),
        (with_rate(lambda z: pt.where(z < 0.7, 1, 10)), []),
        (sp.Population(helpers.population().mass, mass_scale=lambda z: 1 + z), []),
        (helpers.population(peak_width=0.03), ["mass"]),
        (helpers.population(peak_width=1e-5), ["mass"]),
        (sp.Population(sp.mass.PowerLaw(30, 5, 200, 0.01)), ["mass"]),
        (sp.Population(full_pop().mass, mass_scale=lambda z: 1 + spike(z, 0.2, 1e-3)), ["mass"]),
        (with_rate(lambda z: 1 + 0.1 * spike(z, 0.15, 5e-4)), ["rate"]),
    ],
)
def test_sharp_edges_pass_and_narrow_features_fail(population, expected):
    assert failures(population) == expected


def test_the_errors_follow_the_models_variables():
    with pm.Model() as model:
        width = pm.Normal("width", 1)
        found = helpers.population(peak_width=width).resolution_errors()
    error = interpret(model.value_vars, model.replace_rvs_by_values([found["mass"]]))
    assert error(2.0)[0] < LIMITS["mass"] < error(0.02)[0]
