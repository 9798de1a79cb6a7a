"""Which column of a table of samples has which role, in every format."""

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sirenppl as sp
from tests import releases

rng = np.random.default_rng(0)
TRUE = releases.posterior("euclidean", 12) | {
    "a_1": rng.uniform(0, 0.9, 12),
    "a_2": rng.uniform(0, 0.9, 12),
    "cos_tilt_1": rng.uniform(-1, 1, 12),
    "cos_tilt_2": rng.uniform(-1, 1, 12),
}
M1, M2, DISTANCE = (TRUE[name] for name in ("mass_1", "mass_2", "luminosity_distance"))
CHIRP = (M1 * M2) ** 0.6 / (M1 + M2) ** 0.2
BASE = {"m1": M1, "m2": M2, "dist": DISTANCE}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.to_feather(path),
    "netcdf": lambda frame, path: xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(
                {k: (("chain", "draw"), np.reshape(v, (2, -1))) for k, v in frame.items()}
            )
        }
    ).to_netcdf(path),
    "hdf5": lambda frame, path: Table.from_pandas(frame).write(path, format="hdf5", path="data"),
    **{
        name: lambda frame, path, name=name: Table.from_pandas(frame).write(path, format=name)
        for name in ("fits", "votable", "ascii.ecsv", "ascii.ipac", "ascii.fixed_width")
    },
}
FORMS = [
    [{"mass_1": M1, "M2": M2}, {"mchirp": CHIRP, "q": M2 / M1}, {"mtotal": M1 + M2, "q": M1 / M2}],
    [{"dist": DISTANCE}, {"dL_Gpc": DISTANCE / 1000}, {"logdistance": np.log(DISTANCE)}],
    [{"ra": TRUE["ra"]}, {"RA_deg": np.degrees(TRUE["ra"])}, {"ra_hours": TRUE["ra"] * 12 / np.pi}],
    [{"declination": TRUE["dec"], "a1": TRUE["a_1"], "costilt1": TRUE["cos_tilt_1"]}],
    [
        {"spin2": TRUE["a_2"], "tilt_2": np.arccos(TRUE["cos_tilt_2"])},
        {
            "spin_2x": TRUE["a_2"] * np.sqrt(1 - TRUE["cos_tilt_2"] ** 2),
            "spin_2y": 0 * M1,
            "spin_2z": TRUE["a_2"] * TRUE["cos_tilt_2"],
        },
    ],
]


def read(folder, table, prior="uniform", **options):
    pd.DataFrame(table).to_csv(folder / "a.csv", index=False)
    return sp.read_events(folder / "a.csv", prior=prior, **options)


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.tuples(*map(st.sampled_from, FORMS)), st.randoms(use_true_random=False))
def test_any_format_names_and_order_give_the_same_samples(tmp_path_factory, form, parts, random):
    columns = [item for part in parts for item in part.items()]
    random.shuffle(columns)
    WRITERS[form](pd.DataFrame(dict(columns)), path := tmp_path_factory.mktemp("d") / "a")
    found = sp.read_events(path, prior="euclidean")["a"]
    for name, values in (TRUE | {"prior": DISTANCE**2}).items():
        assert_allclose(found[name], values, rtol=1e-9)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (BASE | {"mass1": M1 + 1}, {}, r"\['m1', 'mass1'\] could each be 'mass_1'"),
        (BASE | {"mc": CHIRP / 1.3}, {}, "'chirp_mass' and the component masses contradict"),
        (BASE | {"q": M2 / M1 / 2}, {}, "'mass_ratio' and the component masses contradict"),
        (BASE | {"m1_source": M1 / 1.1, "redshift": 0.5}, {}, r"x \(1 \+ 'redshift'\) contradict"),
        (BASE | {"logdistance": np.log10(DISTANCE)}, {}, "its logarithm contradict"),
        (BASE | {"tilt1": 1.0, "costilt1": 1.0}, {}, "'cos_tilt_1' and 'tilt_1' contradict"),
        (TRUE | {"chi_eff": M2 / M1}, {}, "'chi_eff' differs"),
        ({"m1": M1, "q": M1 / M2, "dist": DISTANCE}, {}, "m1 / m2 or m2 / m1"),
        ({"m1 (Mpc)": M1, "m2": M2, "dist": DISTANCE}, {}, "not a unit of solMass"),
        (BASE | {"dist": 40.0}, {}, "held fixed"),
        (BASE | {"nest_wgt": M1}, {}, "'nest_wgt' looks like weights"),
        (BASE | {"weights": M1, "logwt": M1}, {}, "their logarithms contradict"),
        (BASE | {"weights": M1, "prior": 1}, {}, "both a 'prior' and weights"),
        (BASE | {"prior": DISTANCE}, {}, "not the prior= that was given"),
        ({"mass_1": M1, "q": 0.5, "redshift": 0.1, "prior": 1}, {}, "gwpopulation"),
        (BASE, {"prior": "flat"}, "prior must be"),
        (BASE, {"label": "C01:Mixed"}, "label= cannot apply"),
        (BASE, {"columns": {"distance": "dist"}}, "no role"),
        (BASE, {"columns": {"ra": "alpha"}}, "no column 'alpha'"),
    ],
)
def test_doubts_and_contradictions_are_refused(tmp_path, table, options, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, table, **options)


def test_columns_settles_each_doubt(tmp_path):
    table = BASE | {"mass1": M1 + 1, "dist": DISTANCE / 1000, "lw": np.log(M2) - 5000, "w": -1}
    columns = {"mass_1": "m1", "luminosity_distance": "dist (Gpc)", "log_weight": "lw"}
    found = read(tmp_path, table | {"far": 0.02, "run": "O4b"}, columns=columns)
    assert_allclose(found["a"]["mass_1"], M1)
    assert_allclose(found["a"]["luminosity_distance"], DISTANCE)
    assert_allclose(found["a"]["prior"], M2.mean() / M2)
    assert (found.far, found.run) == ({"a": 0.02}, {"a": "O4b"})
    ignored = read(tmp_path, BASE | {"weights": M1, "m1det": M1}, columns={"weight": None})
    assert_allclose(ignored["a"]["prior"], 1)


def test_negligible_weights_are_dropped(tmp_path):
    found = read(tmp_path, BASE | {"importance_weight": [5e-324, 1e-310] + [1e-3] * 10})
    assert_allclose(found["a"]["prior"], np.ones(10))


def test_spins_follow_their_masses_into_order(tmp_path):
    swapped = {k.translate(str.maketrans("12", "21")): v for k, v in TRUE.items()}
    mixed = {k: np.where(np.arange(12) % 2, v, swapped[k]) for k, v in TRUE.items()}
    found = read(tmp_path, mixed)["a"]
    for name, values in TRUE.items():
        assert_allclose(found[name], values)


def test_only_spins_of_the_reference_prior_are_kept(tmp_path):
    signs = {f"cos_tilt_{k}": np.sign(TRUE[f"cos_tilt_{k}"]) for k in "12"}
    found = read(tmp_path, TRUE | signs)["a"]
    first, second = (TRUE[f"mass_{k}"] * TRUE[f"a_{k}"] * signs[f"cos_tilt_{k}"] for k in "12")
    assert "a_1" not in found
    assert_allclose(found["chi_eff"], (first + second) / (M1 + M2))
    priors = dict.fromkeys(["mass_1", "mass_2", "luminosity_distance"], ("Uniform", {}))
    priors["a_2"] = "Uniform", {"minimum": 0, "maximum": 0.9}
    events = sp.read_events(releases.bilby(tmp_path / "a.json", TRUE, priors))
    assert events.max_spin == {"a": (0.99, 0.9)}
    events = sp.read_events(
        releases.bilby(tmp_path / "a.json", TRUE, priors | {"a_1": ("Beta", {})})
    )
    assert "a_1" not in events["a"]
    assert "spins left out, as the prior of a_1 is Beta" in repr(events)


def test_a_file_of_another_kind_is_called_by_its_name(tmp_path):
    with h5py.File(tmp_path / "a.hdf", "w") as file:
        file.attrs["variable_params"] = ["q"]
        file["samples/q"] = M1 / M2
    with pytest.raises(ValueError, match="PyCBC"):
        sp.read_events(tmp_path / "a.hdf")
    (tmp_path / "a.bin").write_bytes(b"\x00\x01\x02")
    for reader in (sp.read_events, sp.read_injections):
        with pytest.raises(ValueError, match=r"The formats are .*Parquet"):
            reader(tmp_path / "a.bin")
