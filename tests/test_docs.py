"""The code of the README, the manual and the notebooks runs."""

import re
import sys
from functools import partial
from types import SimpleNamespace

import healpy
import nbformat
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from distributed import LocalCluster
from matplotlib import pyplot

import sirenppl as sp
from tests import releases
from tests.helpers import ROOT
from tests.test_emris import write_event
from tests.test_read_galaxies import glade_row

BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(p.read_text())
]


class Slurm(LocalCluster):
    def __init__(self, **_):
        super().__init__(n_workers=0, threads_per_worker=1, dashboard_address="127.0.0.1:0")

    def scale(self, n=0, jobs=0):
        return super().scale(1 if jobs else n)


def run(cells):
    space = {"__name__": "__main__"}
    for cell in cells:
        exec(cell, space)
    pyplot.close("all")
    return space


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Small stand-ins for the files that the pages name."""
    folder = tmp_path_factory.mktemp("manual")
    for name in ("data", "maps", "gwtc3", "catalogue"):
        (folder / name).mkdir()
    events = sp.read_events(ROOT / "data/events.h5")
    injections = sp.read_injections(ROOT / "data/injections.h5").subsample(0.06, random_seed=0)
    sp.write_events(events.select(list(events)[:10]).thin(60, 0), folder / "data/events.h5")
    sp.write_injections(injections, folder / "data/injections.h5")
    pd.DataFrame(next(iter(events.values()))).to_csv(folder / "GW150914.csv", index=False)
    pd.DataFrame(injections.table).to_csv(folder / "found.csv", index=False)

    near = sp.simulate.universe(sp.FlatLambdaCDM(70, 0.3), (0, 0.04), 0.002, random_seed=0)
    place = {"ra": near["ra"], "dec": near["dec"]}
    table = place | {"cz_helio": 3e5 * near["z"], "K": near["magnitude"]}
    pd.DataFrame(table).to_csv(folder / "2mrs.csv", index=False)
    Table(place | {"PHOTO_Z": near["z"], "WIDTH": near["sigma_z"]}).write(folder / "survey.fits")
    (folder / "GLADE+.txt").write_text(glade_row(40, c1=1, c8="G", c9=9, c10=7, c29=0.03, c35=3))
    cosine = healpy.ang2vec(197.45, -23.38, lonlat=True) @ healpy.pix2vec(16, np.arange(3072))
    weights, ones = np.exp(100 * cosine), np.ones(3072)
    layers = [weights / weights.sum(), 40 * ones, 8 * ones, ones / (40**2 + 8**2)]
    names = ["PROB", "DISTMU", "DISTSIGMA", "DISTNORM"]
    healpy.write_map(
        folder / "maps/GW170817.fits",
        layers,
        column_names=names,
        dtype=float,
        extra_header=[("CREATOR", "BAYESTAR")],
    )

    labels = {"C01:Mixed": (releases.posterior("euclidean", 100), None)}
    releases.pesummary(folder / "gwtc3/IGWN-GWTC3p0-v2-GW200129_065458_nocosmo.h5", labels)
    path = folder / "mixture-semi_o1_o2-real_o3_o4a-polar_spins.hdf"
    releases.write_injections(path, "polar", releases.campaign(5000, 0, 0), years=1)
    write_event(folder / "catalogue")
    return folder


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, folder, monkeypatch):
    """With short chains, few realisations, and one local worker in place of SLURM's."""
    ensemble = sp.ensemble
    monkeypatch.chdir(folder)
    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=Slurm))
    monkeypatch.setattr(sp, "sample", partial(sp.sample, 60, chains=2, tune=30, thin=1))
    monkeypatch.setattr(sp, "ensemble", lambda f, _, *args, **more: ensemble(f, 1, *args, **more))
    space = run(BLOCK.findall(page.read_text()))
    if "cluster" in space:
        space["client"].close()
        space["cluster"].close()
    assert "result" not in space or (space["result"]["error"] == "").all()
    assert "idata" not in space or np.isfinite(space["idata"].posterior["H0"]).all()


@pytest.mark.parametrize("name", ["first_sirens", "own_mass_model", "forecast"])
def test_a_notebook_runs(name, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", 4)
    nbformat.validate(notebook)
    (tmp_path / "data").symlink_to(ROOT / "data")
    (tmp_path / "examples").mkdir()
    monkeypatch.chdir(tmp_path / "examples")
    space = run(cell.source for cell in notebook.cells if cell.cell_type == "code")
    if name == "forecast":
        few, many = sp.summarise(space["result"])["sd"]
        assert few / many == pytest.approx(2, rel=0.15)
    else:
        assert sp.report(space["idata"]).trusted
