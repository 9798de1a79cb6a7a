"""Ensembles: on local workers, and on a scheduler and workers that the tests start and kill."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from astropy import units
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import sirenppl as sp
from benchmarks import calibration
from sirenppl.ensembles.fingerprint import fingerprint
from sirenppl.ensembles.store import Store
from tests.helpers import ROOT

DASK = str(Path(sys.executable).with_name("dask"))
DRIVER = """
import sys, time
import pymc as pm, sirenppl as sp
from distributed import Client

def fit(rng, noise):
    time.sleep(0.1)
    truth = rng.normal()
    with pm.Model():
        pm.Normal("y", pm.Normal("x"), noise, observed=rng.normal(truth, noise))
        return sp.sample(50), {"x": truth}

where = {"client": Client(scheduler_file=sys.argv[2])} if sys.argv[2:] else {"workers": 1}
sp.ensemble(fit, 8, sys.argv[1], settings={"noise": [0.5, 2]}, **where)
"""


def start(*arguments):
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen(arguments, env=variables, stderr=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    file = str(tmp_path_factory.mktemp("dask") / "scheduler.json")
    local = "--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"
    processes = [
        start(DASK, "scheduler", *local, "--port", "0", "--dashboard-address", "127.0.0.1:0")
    ]

    def add_worker():
        processes.append(start(DASK, "worker", *local, "--no-nanny", "--nthreads", "1"))
        return processes[-1]

    try:
        workers = [add_worker(), add_worker()]
        with Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, file, workers, add_worker
    finally:
        for process in processes:
            process.kill()
            process.wait()


def gaussian(rng, width=1.0):
    """Draws from the posterior of a unit Gaussian's mean, made too narrow by `width`."""
    truth = rng.normal(70, 1)
    centre = (70 + rng.normal(truth, 1)) / 2
    draws = rng.normal(centre, width / 2**0.5, (1, 4000))
    posterior = xr.Dataset({"H0": (("chain", "draw"), draws)})
    return xr.DataTree.from_dict({"posterior": posterior}), {"H0": truth}, {"centre": centre}


def test_killing_a_worker_or_the_driver_changes_nothing(cluster, tmp_path):
    client, file, workers, add_worker = cluster
    script = tmp_path / "study.py"
    script.write_text(DRIVER)

    def begin(name):
        driver = start(sys.executable, script, tmp_path / name, file)
        while len(list((tmp_path / name).glob("realisation*.json"))) < 3:
            assert driver.poll() is None
            time.sleep(0.02)
        return driver

    # One local worker, from a script without a guard.
    calm = start(sys.executable, script, tmp_path / "calm")
    driver = begin("worker")
    workers[0].kill()
    assert len(list((tmp_path / "worker").glob("realisation*.json"))) < 16
    add_worker()
    assert driver.wait() == calm.wait() == 0

    begin("driver").kill()
    done = {path: path.stat().st_mtime_ns for path in (tmp_path / "driver").glob("real*.json")}
    assert "It has not run." in sp.read_ensemble(tmp_path / "driver")["error"]
    assert start(sys.executable, script, tmp_path / "driver", file).wait() == 0
    assert all(path.stat().st_mtime_ns == then for path, then in done.items())

    expected = sp.read_ensemble(tmp_path / "calm")
    assert expected["mean"].notnull().all()
    assert len(np.unique(expected["truth"])) == 8
    for name in ("worker", "driver"):
        xr.testing.assert_identical(sp.read_ensemble(tmp_path / name), expected)
    client.wait_for_workers(2, timeout=120)


def test_summaries_and_figures(cluster, tmp_path):
    result = sp.ensemble(gaussian, 200, tmp_path, settings={"width": [1, 0.3]}, client=cluster[0])
    table, own = sp.summarise(result), result.sel(width=1, parameter="H0")
    right = table.loc[1]
    assert_allclose(own["mean"], own["centre"], atol=0.06)
    assert right["mean_error"] == pytest.approx(stats.sem(own["mean"]))
    assert right["bias"] == pytest.approx((own["mean"] - own["truth"]).mean())
    assert right["sd"] == pytest.approx(0.5**0.5, rel=0.01)
    assert right["in_90"] == pytest.approx(0.9, abs=0.07)
    assert right["ks_p"] == pytest.approx(stats.kstest(own["rank"], "uniform").pvalue)
    assert table.loc[0.3, "ks_p"] < 1e-3 < right["ks_p"]
    density = sp.averaged_posterior(result).sel(width=1)
    assert_allclose(density, stats.norm.pdf(density["H0"], 70, 1), atol=0.06)
    for plot in (sp.plot.pp, sp.plot.averaged_posterior):
        assert plot(result).get_legend_handles_labels()[1] == ["1.0", "0.3"]
    result.to_netcdf(tmp_path / "ensemble.nc")
    assert sp.summarise(xr.load_dataset(tmp_path / "ensemble.nc")).equals(table)


def test_a_failure_is_kept_reported_and_tried_again(cluster, tmp_path):
    flag = tmp_path / "mended"

    def sometimes(rng):
        if rng.random() < 0.5 and not flag.exists():
            raise ValueError("no hosts today")
        return gaussian(rng)

    with pytest.warns(UserWarning, match=r"(?s)\d of 10 realisations failed.*no hosts today"):
        result = sp.ensemble(sometimes, 10, tmp_path / "run", client=cluster[0])
    with pytest.warns(UserWarning, match="count in no mean"):
        row = sp.summarise(result).iloc[0]
    assert row["failed"] == 10 - row["fits"] > 0
    flag.touch()
    assert (
        sp.summarise(sp.ensemble(sometimes, 12, tmp_path / "run", client=cluster[0]))["fits"].item()
        == 12
    )


def test_another_study_is_refused(cluster, tmp_path):
    def run(function=gaussian, **changes):
        options = {"settings": {"width": [1, 2]}, "client": cluster[0]} | changes
        return sp.ensemble(function, 1, tmp_path, **options)

    first = run()
    for changes, message in (
        ({"settings": {"width": [2, 1]}}, "differs in its settings"),
        ({"random_seed": 1}, "differs in its random_seed"),
        ({"function": lambda rng, width: {}}, "differs in its function"),
        ({"settings": {"width": 1}}, "must be a list"),
        ({"settings": {"sd": [1]}}, "cannot be called 'sd'"),
    ):
        with pytest.raises(ValueError, match=message):
            run(**changes)
    with pytest.raises(TypeError, match="then the settings"):
        run(settings={"widht": [1]})
    xr.testing.assert_identical(run(), first)
    (tmp_path / "realisation_0_1.json").write_text("{")
    with pytest.raises(ValueError, match=r"realisation_0_1\.json is damaged"):
        run()
    (tmp_path / "ensemble.json").write_text(json.dumps({"sirenppl_format": 3}))
    with pytest.raises(ValueError, match="format 3: upgrade"):
        sp.read_ensemble(tmp_path)


def test_a_fingerprint_follows_code_helpers_and_data():
    source = (
        "z, n = np.array([0.1]), 3\n"
        "galaxies = sp.Galaxies({'ra': z + 9, 'dec': z, 'z': z, 'sigma_z': z})\n"
        "truth = sp.FlatLambdaCDM(70, 0.3)\n"
        "cut = sp.selection.Tabulated(None, np.arange(1, 31), np.arange(30) < 12)\n"
        "rate = sp.rate.Custom(lambda z: 1 + 2 * z)\n"
        "cone = sp.Cone(1, 2, 3, 400, 0.1)\n"
        "hosts = sp.Hosts(galaxies, completeness=sp.completeness.Complete(), weight=z * 6)\n"
        "far = 5 * units.Mpc\n"
        "def helper(): return galaxies, truth, cut, rate, cone, hosts, far\n"
        "def study(rng): return helper(), (lambda: n + 5)()\n"
    )

    def of(text):
        exec(text, space := {"np": np, "sp": sp, "units": units, "__name__": "script"})
        return fingerprint(space["study"])

    assert of(source) == of(f"# A comment.\nunused = 1\n{source}")
    assert of(source) == of(f"{source}hosts.directions")
    changes = {"z + 9": "z + 8", "), 3": "), 4", "70": "71", "n + 5": "n + 6", "< 12": "< 13"}
    changes |= {"2 * z": "3 * z", "400": "401", "z * 6": "z * 7", "Mpc": "Gpc"}
    for old, new in changes.items():
        assert of(source) != of(source.replace(old, new))


@given(
    st.lists(st.text('aé/ ._"', min_size=1), min_size=1, max_size=3, unique=True),
    st.lists(st.floats(), min_size=2, max_size=2),
)
def test_any_setting_and_number_come_back_from_the_folder(tmp_path_factory, names, numbers):
    store = Store.open(folder := tmp_path_factory.mktemp("store"), len, {"name": names}, 0, 2)
    for k, number in enumerate(numbers):
        store.write((k, len(names) - 1), {"numbers": {"x": number}})
    found = sp.read_ensemble(folder).sel(name=names[-1])
    assert_allclose(found["x"], numbers, rtol=0)


def test_a_folder_of_format_1_goes_on_only_for_a_function_that_it_recorded_whole(cluster, tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/ensemble_1", tmp_path / "study")
    before = sp.read_ensemble(folder)
    options = SimpleNamespace(H0=70)

    def run(function):
        return sp.ensemble(function, 2, folder, settings={"width": [1, 2]}, client=cluster[0])

    with pytest.raises(ValueError, match="differs in its function"):
        run(lambda rng, width: {"H0": 70})
    with pytest.raises(ValueError, match="that format 1 left out"):
        run(lambda rng, width: {"H0": options.H0})
    for _ in range(2):
        result = run(gaussian)
        assert result["mean"].notnull().all()
        xr.testing.assert_equal(result.isel(realisation=[0]), before)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_ensemble_opens(version):
    result = sp.read_ensemble(ROOT / f"tests/stored/ensemble_{version}")
    assert result.attrs["sirenppl_format"] == version
    assert result["mean"].sel(parameter="H0").shape == (2, 1)
    assert abs(result["quantiles"].mean("level") - result["centre"]).max() < 0.1


@pytest.mark.parametrize(
    ("study", "count"),
    [("cones", 12), ("cones_without_selection", 12), ("bright", 12), ("maps", 4)],
)
def test_quick_calibration(cluster, tmp_path, study, count):
    function, _, settings = calibration.STUDIES[study]
    result = sp.ensemble(function, count, tmp_path, settings=settings, client=cluster[0])
    row = sp.summarise(result).iloc[0]
    assert row["fits"] == count
    assert (row["ks_p"] < 1e-3) == ("without" in study)
