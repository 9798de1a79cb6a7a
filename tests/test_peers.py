"""One campaign and one posterior, as each of the other programs would hold them."""

import json
import pickle
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sirenppl as sp
from sirenppl.data.spins import effective_spin_density
from tests import releases

DRAWN = releases.campaign(400, seed=0, spin_power=0)
DRAWN = {
    name: values[np.maximum(DRAWN["a1"], DRAWN["a2"]) < 0.99] for name, values in DRAWN.items()
}
Z, D = DRAWN["z"], DRAWN["d"]
M1, M2 = DRAWN["m1"] * (1 + Z), DRAWN["m2"] * (1 + Z)
IN_SOURCE = DRAWN["p_m1"] * DRAWN["p_m2"] * DRAWN["p_z"]
PRIOR = IN_SOURCE / ((1 + Z) ** 2 * DRAWN["slope"])
SPINS = [DRAWN["a1"], DRAWN["a2"], np.cos(DRAWN["tilt1"]), np.cos(DRAWN["tilt2"])]
GWPOPULATION = {
    "mass_1": DRAWN["m1"],
    "mass_ratio": M2 / M1,
    "redshift": Z,
    "prior": IN_SOURCE * DRAWN["m1"],
}
COMPONENTS = dict(zip(["a_1", "a_2", "cos_tilt_1", "cos_tilt_2"], SPINS, strict=True))
ICAROGW = {"mass_1": M1, "mass_2": M2, "luminosity_distance": D}
GWCOSMO = {"m1d": M1, "m2d": M2, "dl": D, "pini": PRIOR, "ntotal": 1000, "Tobs": 2}
CHIMERA = {"m1det": M1, "m2det": M2, "dL": D / 1000}
COUNTS = {"total": 1000, "years": 2}


def assert_is_the_campaign(table, rows=slice(None)):
    for name, values in (ICAROGW | {"prior": PRIOR}).items():
        assert_allclose(table[name], values[rows], rtol=2e-4)


def in_hdf5(path, table):
    with h5py.File(path, "w") as file:
        file.update(table)
    return path


@pytest.mark.parametrize(
    ("program", "data", "options"),
    [
        ("gwpopulation", GWPOPULATION | {"total_generated": 1000, "analysis_time": 2}, {}),
        (
            "gwpopulation",
            GWPOPULATION | COMPONENTS | {"prior": GWPOPULATION["prior"] / 1.98**2},
            COUNTS,
        ),
        (
            "gwpopulation",
            GWPOPULATION | {"mass_1_detector": M1, "luminosity_distance": D, "prior": PRIOR * M1},
            COUNTS | {"density_in": ["mass_1_detector", "mass_ratio", "luminosity_distance"]},
        ),
        ("icarogw", ICAROGW | {"prior": PRIOR, "ntotal": 1000, "Tobs": 2}, {}),
        (
            "icarogw",
            ICAROGW | {"prior": PRIOR / 4 / np.pi, "right_ascension": Z, "declination": Z},
            COUNTS | {"density_in": [*ICAROGW, "right_ascension", "declination"]},
        ),
        ("gwcosmo", GWCOSMO, {}),
        ("chimera", CHIMERA | {"p_draw": PRIOR * 1000}, COUNTS),
        (
            "CHIMERA",
            {"m1src": DRAWN["m1"], "m2src": DRAWN["m2"], "z": Z, "dL": D / 1000}
            | {"log_p_draw_nospin": np.log(PRIOR * 1000)},
            COUNTS,
        ),
    ],
)
def test_each_program_gives_the_same_injections(tmp_path, program, data, options):
    for form in (data, SimpleNamespace(**data), in_hdf5(tmp_path / "i.h5", data)):
        found = sp.read_prepared_injections(form, program, **options)
        assert_is_the_campaign(found)
        assert (found.total, found.years) == (1000, 2)


def test_icarogw_objects():
    found = SimpleNamespace(injections_data=ICAROGW, prior=PRIOR, ntotal=1000, Tobs=2)
    assert_is_the_campaign(sp.read_prepared_injections(found, "icarogw"))
    event = SimpleNamespace(posterior_data=ICAROGW | {"prior": PRIOR, "chi_1": SPINS[0]})
    catalogue = SimpleNamespace(posterior_samples_dict={"GW150914": event})
    table = sp.read_prepared_events(catalogue, "icarogw")["GW150914"]
    assert_is_the_campaign(table)
    assert_allclose(table["a_1"], SPINS[0])


def test_gwcosmo_injections_pass_by_snr_or_by_far(tmp_path):
    is_early = np.arange(len(Z)) % 2 == 0
    data = {"snr": np.where(is_early, DRAWN["snr"], -1), "run": np.where(is_early, 2, 3)}
    data["ifar"] = np.where(is_early, -1, np.exp(DRAWN["snr"].clip(0, 50) - 10))
    path = in_hdf5(tmp_path / "i.h5", GWCOSMO | data)
    found = sp.read_prepared_injections(path, "gwcosmo", snr=10, far=1)
    assert_is_the_campaign(found, DRAWN["snr"] > 10)
    assert (found.runs, found.threshold) == (["O2", "O3"], (10, 1))
    with pytest.raises(ValueError, match="give snr=, far= or both"):
        sp.read_prepared_injections(path, "gwcosmo")
    with pytest.raises(ValueError, match="prepared for gwcosmo"):
        sp.read_injections(path)


def test_each_program_gives_the_same_events(tmp_path):
    stacked = CHIMERA | {"pe_prior": PRIOR * 1000, "theta": Z, "phi": Z}
    stacked = {name: np.array([values, values]) for name, values in stacked.items()}
    path = in_hdf5(tmp_path / "e.h5", {f"posteriors/{k}": v for k, v in stacked.items()})
    for data, program in (
        ([pd.DataFrame(GWPOPULATION | COMPONENTS)] * 2, "gwpopulation"),
        (SimpleNamespace(**stacked), "CHIMERA"),
        (path, "CHIMERA"),
    ):
        events = sp.read_prepared_events(data, program, names=["a", "b"])
        assert_is_the_campaign(events["b"])
    assert_allclose(events["b"]["dec"], np.pi / 2 - Z)


def test_gwcosmo_lists_its_events(tmp_path):
    samples = releases.posterior("euclidean", 20)
    releases.pesummary(tmp_path / "x.h5", {"first": (samples, None), "second": (samples, None)})
    entry = {"posterior_file_path": "x.h5", "samples_field": "second"}
    entry["PEprior_kind"] = "m1d_m2d_uniform_dL_square_PE_priors"
    listed = {"GW150914": entry, "GW151012": {"posterior_file_path": "y.h5", "use_event": "False"}}
    (path := tmp_path / "list.json").write_text(json.dumps(listed))
    events = sp.read_prepared_events(path, "gwcosmo")
    assert (list(events), events.sources["GW150914"].label) == (["GW150914"], "second")
    assert_allclose(events["GW150914"]["prior"], samples["luminosity_distance"] ** 2)


@pytest.mark.parametrize("q", [0.05, 0.6, 1])
def test_the_density_of_chi_eff_is_that_of_isotropic_spins(q):
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 1_000_000)) * rng.uniform(-1, 1, (2, 1_000_000))
    counts = np.histogram((first + q * second) / (1 + q), 20, (-1, 1))[0]
    nodes = (np.arange(2000) + 0.5) / 1000 - 1
    density = effective_spin_density(nodes, np.full(2000, q))
    expected = 1e6 * density.reshape(20, -1).sum(axis=1) / 1000
    assert (np.abs(counts - expected) < 4 * np.sqrt(expected) + 1).all()


def test_a_density_in_chi_eff_is_brought_to_the_reference():
    chi_eff = SPINS[0] * SPINS[2]
    prior = GWPOPULATION["prior"] * effective_spin_density(chi_eff, M2 / M1)
    data = GWPOPULATION | {"chi_eff": chi_eff, "prior": prior}
    density_in = ["mass_1", "mass_ratio", "redshift", "chi_eff"]
    found = sp.read_prepared_injections(data, "gwpopulation", total=1000, density_in=density_in)
    assert_is_the_campaign(found)
    assert found.max_spin == 1


@pytest.mark.parametrize(
    ("program", "data", "message"),
    [
        ("gwpopulation", GWPOPULATION | {"mass_2": DRAWN["m2"]}, "Give density_in="),
        ("icarogw", ICAROGW | {"prior": PRIOR, "chi_1": Z}, "Give density_in="),
        ("gwpopulation", GWPOPULATION | {"weights": Z}, "divide the prior by"),
        ("CHIMERA", CHIMERA | {"dL": D, "p_draw": PRIOR}, "CHIMERA's are in Gpc"),
        ("CHIMERA", CHIMERA, "no draw density"),
        ("gwcosmo", GWCOSMO | {"ntotal": 5000}, "states total = 5000"),
        ("bilby", {}, "program must be one of"),
    ],
)
def test_doubts_are_refused(program, data, message):
    with pytest.raises(ValueError, match=message):
        sp.read_prepared_injections(data, program, total=1000)


def test_pickles_and_missing_priors_are_refused(tmp_path):
    (path := tmp_path / "posteriors.pkl").write_bytes(pickle.dumps([GWPOPULATION]))
    for reader in (sp.read_prepared_events, sp.read_prepared_injections):
        with pytest.raises(ValueError, match="this is a pickle"):
            reader(path, "gwpopulation")
    with pytest.raises(ValueError, match="Give prior="):
        sp.read_prepared_events([CHIMERA], "CHIMERA")
