"""One campaign in each of the LVK's layouts, against a direct simulation of the population."""

import h5py
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import sirenppl as sp
from tests import reference, releases

YEARS, LAYOUTS = 1.5, ("o3", "o1+o2+o3", "o4", "cartesian", "polar")


@pytest.fixture(scope="module")
def drawn():
    return releases.campaign(300_000, seed=0, spin_power=0.3)


@pytest.fixture(scope="module")
def expected():
    """Detections at 1 per Mpc^3 per year, of masses uniform in 20 to 60, and the prior's spins."""
    rng, z = np.random.default_rng(1), np.linspace(0, 1, 2000)
    volume = cumulative_trapezoid(
        4 * np.pi * releases.LAL.differential_comoving_volume(z).value / (1 + z), z, initial=0
    )
    redshift = np.interp(rng.random(2_000_000), volume / volume[-1], z)
    distance = np.interp(redshift, z, releases.LAL.luminosity_distance(z).value)
    aligned = rng.uniform(0, 0.99, len(redshift)) * rng.uniform(-1, 1, len(redshift))
    snr = releases.snr(*rng.uniform(20, 60, (2, len(redshift))), redshift, distance, aligned)
    return YEARS * volume[-1] * np.mean(snr > 10)


def detections(injections):
    def masses(m1, m2):
        return 2 * stats.uniform.pdf(m1, 20, 40) * stats.uniform.pdf(m2, 20, 40)

    weights = reference.weights(injections.table, reference.FIDUCIAL, masses, np.ones_like)
    return np.array([weights.sum(), np.linalg.norm(weights)]) * injections.years / injections.total


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_absolute_rate(tmp_path, drawn, expected, layout):
    found = sp.read_injections(
        releases.write_injections(tmp_path / "i.hdf", layout, drawn, YEARS), far=1
    )
    count, error = detections(found)
    assert error < 0.01 * count
    assert abs(count - expected) < 3 * error


def test_layouts_of_the_same_rows_agree_exactly(tmp_path, drawn):
    counts = {
        layout: detections(
            sp.read_injections(
                releases.write_injections(tmp_path / layout, layout, drawn, YEARS), np.exp(-2), 12
            )
        )[0]
        for layout in LAYOUTS
    }
    assert counts["o1+o2+o3"] == pytest.approx(counts["o3"], rel=1e-5)
    assert counts["o4"] == pytest.approx(counts["o3"], rel=1e-5)
    assert counts["polar"] == pytest.approx(counts["cartesian"], rel=1e-9)


def test_slow_neutron_stars_keep_their_own_spin_range(tmp_path):
    drawn = releases.campaign(20_000, seed=0, spin_power=0)
    drawn |= {"m2": np.full(20_000, 1.4)}
    slow = drawn | {"a2": drawn["a2"] * 0.4 / 0.998, "p_a2": drawn["p_a2"] * 0.998 / 0.4}
    fast, slow = (
        sp.read_injections(releases.write_injections(tmp_path / "i", "o3", d, 1), far=1)
        for d in (drawn, slow)
    )
    assert np.sum(1 / slow["prior"]) == pytest.approx(np.sum(1 / fast["prior"]), rel=0.02)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({}, lambda group: None, "give far="),
        ({"snr": 10}, lambda group: None, "give far="),
        ({"far": 1e-12}, lambda group: None, "no injection passes"),
        ({"far": 1}, lambda group: group.pop("spin1x"), "only aligned spins"),
        (
            {"far": 1},
            lambda group: group.pop("mass1_source"),
            "'mass1_source' is missing.*redshift",
        ),
        (
            {"far": 1},
            lambda group: group.attrs.pop("total_generated"),
            "'total_generated' is missing",
        ),
        (
            {"far": 1},
            lambda group: group.update(distance=group.pop("distance")[()] / 1000),
            "not those of its redshifts",
        ),
    ],
)
def test_bad_files(tmp_path, options, change, message):
    path = releases.write_injections(tmp_path / "bad.hdf", "o3", releases.campaign(500, 0, 0), 1)
    with h5py.File(path, "a") as file:
        change(file["injections"])
    with pytest.raises(ValueError, match=rf"bad\.hdf: .*{message}"):
        sp.read_injections(path, **options)
