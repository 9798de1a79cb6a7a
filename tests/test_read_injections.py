"""One campaign in each of the LVK's layouts, against a direct simulation of the population."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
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
    counts = {}
    for layout in LAYOUTS:
        path = releases.write_injections(tmp_path / layout, layout, drawn, YEARS)
        snr = None if layout in ("o3", "o4") else 12
        found = sp.read_injections(path, np.exp(-2), snr)
        assert found.threshold == (snr, np.exp(-2))
        counts[layout] = detections(found)[0]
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
        ({"far": 1, "snr": 12}, lambda group: None, "snr= cannot apply"),
        ({"far": 1, "total": 7}, lambda group: None, "states total = 500"),
        ({"far": 1, "columns": {"prior": "p"}}, lambda group: None, "columns= cannot apply"),
        (
            {"far": 1},
            lambda group: group.update(mass1=group["mass1_source"][()]),
            "detector-frame masses are not",
        ),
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


@pytest.mark.parametrize("layout", ["o1+o2+o3", "polar"])
def test_spins_statistics_and_runs_are_kept(tmp_path, layout):
    drawn = releases.campaign(5000, 0, 0)
    found = sp.read_injections(releases.write_injections(tmp_path / "i", layout, drawn, 1), far=1)
    order = np.argsort(drawn["m1"] * (1 + drawn["z"]))
    rows = order[np.searchsorted((drawn["m1"] * (1 + drawn["z"]))[order], found["mass_1"])]
    assert_allclose(found["a_2"], drawn["a2"][rows])
    assert_allclose(found["cos_tilt_1"], np.cos(drawn["tilt1"][rows]))
    is_early = rows % 3 == 0
    assert_allclose(found["snr"], np.where(is_early, drawn["snr"][rows], np.nan))
    far = np.exp(10 - drawn["snr"][rows]).clip(1e-9)
    assert_allclose(found["far"], np.where(is_early, np.nan, far))
    assert found.runs == (["O1+O2", "O4a"] if layout == "polar" else ["O2", "O3"])
    assert found.threshold == (10, 1)


@pytest.mark.parametrize("told_by", ["search", "time"])
def test_each_run_of_a_cumulative_file_has_its_own_spin_limit(tmp_path, told_by):
    """Neutron stars spin up to 0.4 in one run's rows, and up to 0.998 in the other's."""
    drawn = releases.campaign(40_000, seed=0, spin_power=0) | {"m2": np.full(40_000, 1.4)}
    drawn["snr"] = np.full(40_000, 20.0)
    whole = sp.read_injections(releases.write_injections(tmp_path / "a", "o4", drawn, 1), far=1)
    is_o3 = np.arange(40_000) % 2 == 0
    scale = np.where(is_o3, 0.4 / 0.998, 1)
    drawn |= {"a2": drawn["a2"] * scale, "p_a2": drawn["p_a2"] / scale}
    with h5py.File(releases.write_injections(tmp_path / "b", "o4", drawn, 1), "a") as file:
        table = dict(pd.DataFrame(file.pop("events")[()]))
        far = table.pop("o4a_cwb-bbh_far")
        if told_by == "time":
            table |= {"mbta_far": far, "time_geocenter": np.where(is_o3, 1.24e9, 1.3670e9)}
        else:
            table |= {"o3_mbta_far": far.where(is_o3, np.inf), "o4a_mbta_far": far.mask(is_o3)}
        file["events"] = releases.records(table)
    found = sp.read_injections(tmp_path / "b", far=1)
    assert_allclose(found["max_spin_2"], np.where(found["run"] < 4, 0.4, 0.99))
    assert_allclose(found["max_spin_1"], 0.99)
    density = [
        d["mass_1"] ** -1 * d["luminosity_distance"] ** 2 / d["prior"] for d in (found, whole)
    ]
    assert density[0].sum() == pytest.approx(density[1].sum(), rel=0.02)


def test_spins_that_stop_short_of_the_reference_are_refused(tmp_path):
    drawn = releases.campaign(5000, 0, 0)
    path = releases.write_injections(tmp_path / "i", "o3", drawn | {"a1": drawn["a1"] / 2}, 1)
    with pytest.raises(ValueError, match=r"Give max_spin=0\.49"):
        sp.read_injections(path, far=1)
    assert sp.read_injections(path, far=1, max_spin=0.49).max_spin == 0.49


def test_a_table_of_injections_uses_or_refuses_each_column_and_option(tmp_path):
    table = pd.DataFrame({"m1": 30.0, "m2": 20.0, "D": [0.4, 0.5, 0.6], "pdf": 2.0})
    table.assign(ifar=[9, 3, 0.5], run="O4b", wt=[4, 2, 1]).to_parquet(path := tmp_path / "i")
    columns = {"luminosity_distance": "D (Gpc)", "prior": "pdf", "weight": "wt"}
    with pytest.raises(ValueError, match="per that or per Mpc"):
        sp.read_injections(path, total=9, columns=columns)
    columns["prior"] = "pdf [1 / (solMass2 Gpc)]"
    found = sp.read_injections(path, far=1, total=9, years=2, max_spin=0.5, columns=columns)
    assert_allclose(found["prior"], [2e-3 / 4, 2e-3 / 2])
    assert_allclose(found["luminosity_distance"], [400, 500])
    assert (found.runs, found.years, found.max_spin) == (["O4b"], 2, 0.5)
    sp.write_injections(found, path)
    assert len(sp.read_injections(path, far=0.2)) == 1
    for options, message in (
        ({"far": 2}, "already cut"),
        ({"snr": 9}, "no observed SNR"),
        ({"max_spin": 0.9}, "states max_spin = 0.5"),
    ):
        with pytest.raises(ValueError, match=message):
            sp.read_injections(path, **options)


@pytest.mark.parametrize("place", ["events", "injections/redshift", "mass_1"])
@pytest.mark.parametrize("stamp", [{}, {"sirenppl_format": 1}])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, place, stamp):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        kind = [("redshift", float)] if place == "events" else float
        file.create_dataset(place, (600_000_000,), kind, chunks=(1000,))
        file.attrs.update(stamp, total_generated=1e12)
    with pytest.raises(ValueError, match=r"huge\.h5: .*600,000,000 rows.*the limit is"):
        sp.read_injections(tmp_path / "huge.h5", far=1)
