"""A folder of the LVK's releases under their own names, and GWOSC's table of events."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest

import sirenppl as sp
from tests import releases
from tests.releases import PRIORS

SAMPLES = releases.posterior("euclidean", 30) | {
    "a_1": np.linspace(0, 0.88, 30),
    "a_2": np.linspace(0, 0.049, 30),
}
O3 = "IGWN-GWTC{}-v{}-GW{}_PEDataRelease_mixed_{}.h5"
O4 = "IGWN-GWTC{}-1a206db3d_721-GW{}-combined_PEDataRelease.hdf5"
MIXED = ("C01:IMRPhenomXPHM", "C01:Mixed")
NSBH = ("C00:IMRPhenomXPHM:LowSpin", "C00:Mixed:LowSpin", "C00:Mixed:HighSpin")
TAKEN = {
    "GW170817_GWTC-1.hdf5": "IMRPhenomPv2NRT_highSpin_posterior",
    O3.format("2p1", 2, "151226_033853", "nocosmo"): "C01:Mixed",
    O3.format("2p1", 2, "190521_030229", "nocosmo"): "C01:Mixed",
    O3.format("2p1", 2, "190521_074359", "cosmo"): "C01:Mixed",
    "GW190424_180648.h5": "PublicationSamples",
    "GW190909_114149_comoving.h5": "PublicationSamples",
    O3.format("3p0", 2, "200129_065458", "nocosmo"): "C01:Mixed",
    O4.format("4p1", "230529_181500"): "C00:Mixed:HighSpin",
    O4.format("5p0", "240925_005809"): "C01:IMRPhenomXPHM-SpinTaylor",
}
LEFT = {
    "GW151226_GWTC-1.hdf5": "GWTC-2.1 has a later analysis",
    "GW190521.h5": "GWTC-2.1 has a later analysis",
    O3.format("3p0", 1, "200129_065458", "nocosmo"): "is a later version",
    O3.format("3p0", 2, "200129_065458", "cosmo"): "it was resampled",
    O4.format("4p0", "230529_181500"): "GWTC-4.1 has a later analysis",
    "GW190424_180648_comoving.h5": "it was resampled",
    "README.md": "a text",
    "IGWN-GWTC3p0-v2-PESkyLocalizations.tar.gz": "an archive",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gwtc")
    for index, name in enumerate([*TAKEN, *LEFT]):
        path = folder / f"part{index % 2}" / name
        path.parent.mkdir(exist_ok=True)
        if name.endswith((".md", ".gz")):
            path.write_text("Not samples.")
        elif "GWTC-1" in name:
            with h5py.File(path, "w") as file:
                for spin in ("low", "high"):
                    file[f"IMRPhenomPv2NRT_{spin}Spin_posterior"] = releases.records(SAMPLES)
        else:
            labels = (
                NSBH if "230529" in name else MIXED if "mixed" in name else ["PublicationSamples"]
            )
            labels = ["C01:IMRPhenomXPNR", TAKEN[name]] if "5p0" in name else labels
            prior = PRIORS["lal" if "combined" in name else "euclidean"]
            analyses = {k: (SAMPLES, None if "Mixed" in k else prior) for k in labels}
            releases.pesummary(path, analyses)
    return folder


def test_a_whole_catalogue_in_one_call(folder, tmp_path):
    events = sp.read_events(folder)
    table = events.summary()
    table.index = table["file"].str.rpartition("/")[2]
    assert dict(table[table["taken"]]["label"]) == TAKEN
    assert set(table[~table["taken"]].index) == set(LEFT)
    for name, reason in LEFT.items():
        assert reason in table["reason"][name]
    for name, samples in events.items():
        kind = (
            "lal"
            if name in ("GW190521_074359", "GW190909_114149") or name > "GW23"
            else "euclidean"
        )
        density = releases.prior_density(kind, samples["luminosity_distance"])
        assert np.ptp(np.log(samples["prior"] / density)) < 1e-4
    assert sorted(events.run.values()) == ["O1", "O2", *["O3a"] * 4, "O3b", "O4a", "O4b"]
    sp.write_events(events, tmp_path / "saved.h5")
    assert sp.read_events(tmp_path / "saved.h5").summary().equals(events.summary())


def test_a_low_spin_label_bounds_only_the_neutron_star(folder):
    events = sp.read_events(folder, label={"GW230529_181500": "C00:Mixed:LowSpin"})
    assert events.max_spin["GW230529_181500"] == (0.99, 0.05)
    assert events.max_spin["GW200129_065458"] == 0.99


def test_a_word_in_a_name_is_no_release(tmp_path):
    path = releases.pesummary(tmp_path / "cosmo_test.h5", {"mine": (SAMPLES, PRIORS["uniform"])})
    assert sp.read_events(path).sources["cosmo_test"].prior == "uniform"


ROWS = [
    ("GW151226", "GWTC-1-confident", 2, 1135136350.6, 13.1, 1e-7),
    ("GW151226", "GWTC-2.1-confident", 3, 1135136350.6, 12.7, None),
    ("GW151226", "O1_O2-Preliminary", 1, 1135136350.6, 99.0, 5.0),
    ("GW190521_074359", "GWTC-2.1-confident", 2, 1242459857.4, 25.9, 1e-5),
    ("GW190521", "GWTC-2.1-confident", 4, 1242442967.4, 14.3, 1.3e-3),
    ("GW190521", "IAS-O3a", 5, 1242442967.4, 9.0, 9.0),
]
VALUES = ["network_matched_filter_snr", "far"]


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.parametrize("version", [1, 2])
def test_the_gwosc_table_gives_snr_and_far(folder, tmp_path, form, version):
    names = ["commonName", "catalog.shortName", "version", "GPS"]
    names = names if version == 1 else ["name", "catalog", "version", "gps"]
    records = [dict(zip(names + VALUES, row, strict=True)) for row in ROWS]
    path = tmp_path / "gwosc"
    if form == "csv":
        pd.DataFrame(records).assign(far_lower=None).to_csv(path, index=False)
    elif version == 1:
        path.write_text(json.dumps({"events": dict(enumerate(records))}))
    else:
        for record in records:
            record["default_parameters"] = [{"name": k, "best": record.pop(k)} for k in VALUES]
        path.write_text(json.dumps({"results": records}))
    with pytest.warns(UserWarning, match="does not list .*GW170817"):
        events = sp.read_events(folder, catalogue=path)
    assert events.snr == {"GW151226_033853": 12.7, "GW190521_030229": 14.3, "GW190521_074359": 25.9}
    assert (events.far["GW151226_033853"], events.far["GW190521_030229"]) == (1e-7, 1.3e-3)
