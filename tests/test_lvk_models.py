"""The named mass models where a peak reaches beyond `m_max`, as gwcosmo and icarogw define them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sirenppl as sp
from sirenppl.simulate.sources import Masses
from tests import helpers, reference
from tests.test_evolution import BREAK, FULL_POP

M1, M2 = np.array([[12.0, 9], [45, 30], [55, 20], [70, 49], [70, 52], [85, 80], [101, 30]]).T


@pytest.mark.parametrize(
    "mass",
    [
        sp.mass.PowerLawPeak(3, 5, 50, 4, 0.2, 50, 10),
        sp.mass.MultiPeak(3, 5, 50, 4, 0.2, 0, 10, 1, 50, 10),
    ],
)
def test_the_secondary_ends_at_m_max_though_the_primary_goes_on(mass):
    population = sp.Population(mass, sp.pairing.PowerLaw(1.5))
    primary = reference.power_law_peak(3, 5, 50, 4, 0.2, 50, 10)
    expected = reference.tapered_pairing(primary, 1.5, 5, 4, m_max=50)(M1, M2)
    assert (expected > 0).tolist() == [True] * 4 + [False] * 3
    assert_allclose(helpers.value(population.mass_pdf(M1, M2)), expected, rtol=1e-3)
    drawn = Masses(population, True).draw(np.zeros(20_000), np.random.default_rng(0))
    assert drawn["mass_2"].max() < 50.3 < 70 < drawn["mass_1"].max()


def test_full_pop_ends_with_its_upper_peak():
    changes = {"m_max": 50, "high_mean": 50, "high_width": 10, "delta_max": 20, "depth": 0}
    mass = sp.mass.FullPop(**FULL_POP | changes)
    broken = reference.normalised(
        lambda m: (m / BREAK) ** -np.where(m < BREAK, 2.52, 1.79) * (m <= 50), 0.99, 50
    )

    def shape(m):
        peaks = 0.72 * reference.peak(m, 8.98, 0.77, 0.99) + 0.28 * reference.peak(m, 50, 10, 0.99)
        tapers = reference.taper(m, 0.99, 0.074) * reference.taper(-m, -100, 20)
        return (0.82 * broken(m) + 0.18 * peaks) * tapers

    expected = reference.normalised(shape, 0.99, 100)
    assert_allclose(helpers.value(mass.pdf(M1)), expected(M1), rtol=1e-3)
    m1, m2 = M1[:5], M2[:5]  # Below the taper, which the tables follow less closely.
    joint = helpers.value(sp.Population(mass, sp.pairing.Broken(1, 2)).mass_pdf(m1, m2))
    paired = expected(m1) * expected(m2) * (m2 / m1) ** 2
    assert_allclose(joint / joint[0], paired / paired[0], rtol=2e-3)
