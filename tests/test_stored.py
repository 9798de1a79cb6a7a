"""Files of each released format still open whole. Never write these files again."""

import pytest
import xarray as xr

import sirenppl as sp
from tests.helpers import ROOT

STORED = ROOT / "tests/stored"


def test_a_result_of_format_1():
    idata = xr.load_datatree(STORED / "result_1.nc")
    assert idata.posterior["H0"].mean() == pytest.approx(49.232186)
    report = sp.report(idata)
    assert report.failures == ["draws"]
    assert not report.trusted
    assert report.unchecked == [
        "redshift edge",
        "lost galaxies",
        "directions",
        "distances",
        "table resolution",
    ]
    assert "DarkSiren" in set(sp.references(idata)["method"])
    assert sp.join_terms(idata).log_likelihood.sizes["term"] == 3


def test_a_prepared_catalogue_of_format_1():
    galaxies = sp.read_galaxies(STORED / "galaxies_1.h5")
    assert (len(galaxies), len(galaxies.table)) == (105, 8)
    assert galaxies["z"].mean() == pytest.approx(0.066903507)


def test_a_result_of_format_2():
    idata = xr.load_datatree(STORED / "result_2.nc")
    report = sp.report(idata)
    assert idata.posterior["H0"].mean() == pytest.approx(53.8730410)
    assert report.trusted
    assert report.accepted == ["redshift edge"]
    assert list(sp.event_summary(idata).index) == ["sim0", "sim1", "sim2"]
