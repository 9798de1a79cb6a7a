import runpy
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from astropy import units
from astropy.cosmology import FlatLambdaCDM, z_at_value

import sirenppl as sp
from tests.helpers import ROOT


def long(name):
    return pytest.param(name, marks=pytest.mark.long)


@pytest.mark.parametrize("name", ["spectral_gp", long("spectral_parametric")])
def test_model_script_recovers_the_demo_truth(name, tmp_path, monkeypatch, capsys):
    files = [str(ROOT / "data" / file) for file in ("events.h5", "injections.h5")]
    monkeypatch.setattr(sys, "argv", [name, *files, str(tmp_path)])
    runpy.run_path(str(ROOT / "models" / f"{name}.py"))
    assert "H0 = " in capsys.readouterr().out
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000
    idata = xr.load_datatree(tmp_path / f"{name}.nc")
    assert sp.report(idata).trusted
    if name == "spectral_gp":
        assert (sp.report(idata).to_frame()["status"] == "ok").all()
    for variable, truth in (("H0", 70), ("gw_local_rate", 20)):
        assert 0.001 < (idata.posterior[variable] < truth).mean() < 0.999


@pytest.mark.parametrize(
    "name", ["dark_siren", long("dark_siren_with_masses"), "bright_siren", "emri", long("joint")]
)
def test_model_script_recovers_the_truth_of_its_simulation(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
    runpy.run_path(str(ROOT / "models" / f"{name}.py"))
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000
    idata = xr.load_datatree(tmp_path / f"{name}.nc")
    assert sp.report(idata).trusted
    assert 0.001 < (idata.posterior["H0"] < 70).mean() < 0.999


def test_the_dark_energy_script_covers_lambda(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["dark_energy", str(tmp_path)])
    _, mean, sd = sp.pivot_w(runpy.run_path(str(ROOT / "models/dark_energy.py"))["idata"])
    assert abs(mean + 1) < 3.3 * sd < 0.3


@pytest.mark.long
def test_example_that_compares_mass_models(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["compare", str(ROOT / "data"), str(tmp_path), "--quick"])
    with pytest.warns(UserWarning, match="failed its checks"):
        table = runpy.run_path(str(ROOT / "examples/compare_mass_models.py"))["table"]
    assert set(table.index) == {"GP", "PowerLawPeak"}
    assert table["elpd_diff"].abs().max() < 10
    assert (tmp_path / "compare_mass_models.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    "name", ["gp_spectral_sirens", "redshift_precision", "emri_forecast", "host_weighting"]
)
def test_quick_mode_of_a_published_study(name, tmp_path):
    script = ROOT / "examples/papers" / f"{name}.py"
    subprocess.run([sys.executable, script, "--quick", "--folder", tmp_path], check=True)
    (folder,) = (path.parent for path in tmp_path.rglob("ensemble.json"))
    result = sp.read_ensemble(folder)
    assert (result["error"] == "").all()
    assert abs((result["mean"] - result["truth"]) / result["sd"]).max() < 4


@pytest.mark.long
@pytest.mark.parametrize("name", ["own_model_against_gp", "gw170817_with_gwtc3", "survey_depth"])
def test_a_task_that_no_example_does(name, real_data, tmp_path, monkeypatch):
    script = ROOT / "tests/tasks" / f"{name}.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, str(real_data)])
    found = runpy.run_path(str(script), run_name="__main__")
    assert len(script.read_text().splitlines()) < 40
    if name == "survey_depth":
        assert found["table"]["sd"].is_monotonic_decreasing
    else:
        assert all(sp.report(idata).trusted for idata in found["results"].values())


def test_survey_planning():
    found, space = (
        runpy.run_path(str(ROOT / "examples/survey_planning.py")),
        FlatLambdaCDM(70, 0.25),
    )
    ends = [z_at_value(space.luminosity_distance, d * units.Mpc) for d in (900, 1100)]
    shell = np.diff([space.comoving_volume(z).value for z in ends])[0] * 10 / 41_253
    assert found["volumes"].loc[(0.1, 10), 1000] == pytest.approx(shell / 1.2212e7, rel=1e-3)
    # Counts rise more slowly than in a Euclidean space.
    assert 2 < found["plan"].loc[20, "galaxies"] / found["plan"].loc[19, "galaxies"] < 10**0.6


def test_make_says_what_to_install_when_python_is_too_old(tmp_path):
    command = ["make", "-f", str(ROOT / "Makefile"), ".venv/bin/python", "PYTHON=false"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode
    assert "needs Python 3.12 or newer" in done.stdout
