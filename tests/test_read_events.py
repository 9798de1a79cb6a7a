"""Released posterior samples, and their priors."""

import gzip
import json

import h5py
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import sirenppl as sp
from sirenppl.readers import declared
from tests import helpers, releases, scenes
from tests.releases import PRIORS, pesummary, posterior

SMALL = posterior("euclidean", 50)
FLAT_MASSES = {"mass_1": ("Uniform", {}), "mass_2": ("Uniform", {})}


def only(events):
    (table,) = events.values()
    return table


def assert_is_the_likelihood(events):
    """Whatever the prior, the weighted samples must give back Normal(3000, 700) in distance."""
    distance, weights = only(events)["luminosity_distance"], 1 / only(events)["prior"]
    grid = np.linspace(1500, 5000, 30)
    found = np.interp(grid, distance, np.cumsum(weights))
    expected = stats.norm.cdf(grid, 3000, 700)
    assert_allclose(
        (found - found[0]) / (found[-1] - found[0]),
        (expected - expected[0]) / np.ptp(expected),
        atol=1e-3,
    )


@pytest.mark.parametrize("kind", PRIORS)
def test_each_declared_prior_is_divided_out(tmp_path, kind):
    table = posterior(kind)
    events = sp.read_events(pesummary(tmp_path / "run.h5", {"run": (table, PRIORS[kind])}))
    assert_is_the_likelihood(events)
    ratio = only(events)["prior"] / releases.prior_density(kind, table["luminosity_distance"])
    assert np.ptp(ratio) < 2e-5 * ratio.mean()


def test_cosmo_and_nocosmo_files_give_one_likelihood(tmp_path):
    name, found = "IGWN-GWTC3p0-v2-GW191103_012549_PEDataRelease_mixed_{}.h5", {}
    for mark, kind in (("nocosmo", "euclidean"), ("cosmo", "lal")):
        table = posterior(kind)
        labels = {"C01:Mixed": (table, None), "C01:IMRPhenomXPHM": (SMALL, PRIORS["euclidean"])}
        path = pesummary(tmp_path / name.format(mark), labels)
        events = sp.read_events(path)
        assert f"GW191103_012549: 20,000 samples from {path.name} [C01:Mixed]" in repr(events)
        with pm.Model() as model:
            cosmology, hosts = (
                helpers.cosmology(pm.Uniform("H0", 20, 140)),
                {"GW191103_012549": sp.Counterpart(0.5, 0.02)},
            )
            sp.BrightSiren(
                "gw", cosmology, hosts, selection=sp.selection.Ignored(), observed=events
            )
        found[mark] = scenes.terms_at(model, (50, 70, 100))
        with pytest.raises(ValueError, match=r"says neither nocosmo.*Give prior="):
            sp.read_events(path.rename(tmp_path / "my_cosmology_event.h5"))
    assert np.ptp(found["cosmo"] - found["nocosmo"]) < 0.01
    assert_is_the_likelihood(
        sp.read_events(tmp_path / "my_cosmology_event.h5", prior="source_frame")
    )


def test_a_mixed_label_takes_its_constituents_prior(tmp_path):
    labels = {
        "C00:Mixed": (posterior("lal"), None),
        "C00:NRSur7dq4": (SMALL, PRIORS["lal"]),
        "C00:XPHM": (SMALL, PRIORS["spelt_out"]),
    }
    events = sp.read_events(path := pesummary(tmp_path / "GW230529_181500.hdf5", labels))
    assert_is_the_likelihood(events)
    assert "source_frame in Planck15_LAL (declared by C00:NRSur7dq4)" in repr(events)
    assert len(only(sp.read_events(path, label=["absent", "c00:xphm"]))["prior"]) == 50
    with pytest.raises(ValueError, match=r"no label C01:Mixed\. Present: .*C00:XPHM"):
        sp.read_events(path, label="C01:Mixed")
    with pytest.raises(ValueError, match="different priors"):
        sp.read_events(pesummary(path, labels | {"C00:Other": (SMALL, PRIORS["uniform"])}))


def test_a_choice_overrules_a_file_only_by_name(tmp_path):
    path = pesummary(tmp_path / "GW230529.h5", {"run": (SMALL, PRIORS["lal"])})
    with pytest.raises(ValueError, match="dict by event name"):
        sp.read_events(path, prior="euclidean")
    assert_allclose(only(sp.read_events(path, prior={"GW230529": "uniform"}))["prior"], 1)
    with pytest.raises(ValueError, match="No event is named"):
        sp.read_events(path, prior={"GW230530": "uniform"})


def test_bilby_in_chirp_mass_and_ratio(tmp_path):
    m1, m2 = SMALL["mass_1"], SMALL["mass_2"]
    chirp, distance = (m1 * m2) ** 0.6 / (m1 + m2) ** 0.2, SMALL["luminosity_distance"]
    table = {"chirp_mass": chirp, "mass_ratio": m2 / m1, "luminosity_distance": distance}
    H0 = {"__astropy_quantity__": True, "value": 67.9, "unit": "km / (Mpc s)"}
    cosmology = {
        "__cosmology__": True,
        "__name__": "FlatLambdaCDM",
        "name": None,
        "H0": H0,
        "Om0": 0.3065,
    }
    priors = {
        "chirp_mass": ("Uniform", {}),
        "mass_ratio": ("Uniform", {}),
        "mass_1": ("Constraint", {}),
    }
    priors["luminosity_distance"] = "UniformSourceFrame", {"cosmology": cosmology, "unit": "Mpc"}
    found = only(sp.read_events(releases.bilby(tmp_path / "a_result.json", table, priors)))
    assert_allclose([found["mass_1"], found["mass_2"]], [m1, m2])
    ratio = found["prior"] / (chirp / m1**2 * releases.prior_density("lal", distance))
    assert_allclose(ratio, 1, rtol=1e-4)


def test_every_layout_gives_the_same_samples(tmp_path):
    names, rows = list(SMALL), np.column_stack(list(SMALL.values()))
    short = dict(
        zip(("m1", "M2", "dist", "rightascension", "declination"), SMALL.values(), strict=True)
    )
    first = dict(
        zip(
            (
                "m1_detector_frame_Msun",
                "m2_detector_frame_Msun",
                "luminosity_distance_Mpc",
                "right_ascension",
                "declination",
            ),
            SMALL.values(),
            strict=True,
        )
    )
    for name, place, content in (
        ("gwtc1", "overall_posterior", first),
        ("lalinference", "lalinference/lalinference_nest/posterior_samples", short),
        ("older", "posterior_samples/run", SMALL),
    ):
        with h5py.File(tmp_path / f"{name}.dat", "w") as file:
            file[place] = releases.records(content)
    with h5py.File(tmp_path / "oldest.h5", "w") as file:
        file.create_group("posterior_samples/run").update(
            parameter_names=np.array(names, "S"), samples=rows
        )
    summary = {
        "version": {},
        "run": {"posterior_samples": {"parameter_names": names, "samples": rows.tolist()}},
    }
    (tmp_path / "summary.json.gz").write_bytes(gzip.compress(json.dumps(summary).encode()))
    releases.bilby(
        tmp_path / "bilby.txt",
        SMALL,
        FLAT_MASSES | {"luminosity_distance": ("PowerLaw", {"alpha": 2})},
    )
    pd.DataFrame(short).to_csv(tmp_path / "table.csv.gz", sep=";", index=False)
    swapped = short | {"m1": short["M2"], "M2": short["m1"], "logdistance": np.log(short["dist"])}
    swapped.pop("dist")
    pd.DataFrame(swapped).to_csv(tmp_path / "raw.dat", sep="\t", index=False)
    events = sp.read_events(tmp_path, prior="euclidean")
    assert len(events) == 8
    for table in events.values():
        for name, values in (SMALL | {"prior": SMALL["luminosity_distance"] ** 2}).items():
            assert_allclose(table[name], values, rtol=1e-9)


def test_weighted_samples(tmp_path):
    pd.DataFrame(SMALL | {"weights": np.arange(50.0)}).to_csv(tmp_path / "nest.csv", index=False)
    assert_allclose(
        1 / only(sp.read_events(tmp_path, prior="uniform"))["prior"], np.arange(1, 50) / 25
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: {k.replace("mass_1", "mass_1_source"): v for k, v in t.items()},
            "Source-frame masses cannot.*Present",
        ),
        (lambda t: t | {"mass_1_source": t["mass_1"]}, "equal its source-frame masses"),
        (lambda t: t | {"luminosity_distance": t["luminosity_distance"] / 1000}, "looks like Gpc"),
        (lambda t: t | {"ra": np.degrees(t["ra"])}, "too large for radians"),
        (lambda t: t | {"mass_2": t["mass_2"] * np.nan}, "missing, NaN"),
    ],
)
def test_one_bad_file_among_many_is_named(tmp_path, change, message):
    for name, table in (("good", SMALL), ("bad", change(SMALL))):
        pesummary(tmp_path / f"{name}.h5", {"run": (table, PRIORS["lal"])})
    with pytest.raises(ValueError, match=rf"bad\.h5: .*{message}"):
        sp.read_events(tmp_path)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (PRIORS["lal"].replace("Planck15_LAL", "Nonsense"), "'Nonsense' is unknown"),
        (PRIORS["planck"].replace("FlatLambdaCDM", "FlatwCDM"), "not Lambda-CDM"),
        ("Interped(xx=[1, 2])", "unknown kind"),
        ("__import__('os').system('true')", "unknown kind"),
        ("PowerLaw(alpha=2, unit='Gpc')", "in Gpc"),
    ],
)
def test_unknown_priors_are_asked_for(tmp_path, prior, message):
    with pytest.raises(ValueError, match=f"{message}.*Give prior="):
        sp.read_events(pesummary(tmp_path / "run.h5", {"run": (SMALL, prior)}))


def test_two_cosmologies_share_a_name():
    for name, H0 in (("Planck15_LAL", 67.9), ("planck15", 67.74)):
        assert declared.distance_prior(f"UniformSourceFrame(cosmology='{name}')").cosmology.H0 == H0


@settings(max_examples=300)
@given(
    st.sampled_from(list(PRIORS.values())),
    st.floats(0, 1),
    st.integers(0, 6),
    st.text("()[]=,.'-e019 H\n", max_size=3),
)
def test_a_damaged_prior_is_a_density_or_a_clear_error(text, place, lost, junk):
    index = int(place * len(text))
    try:
        outcome = declared.distance_prior(text[:index] + junk + text[index + lost :])
    except ValueError as error:
        outcome = str(error)
    assert (
        "prior" in outcome or "cosmology" in outcome
        if isinstance(outcome, str)
        else np.isfinite(outcome.power + outcome.cosmology.H0)
    )


@pytest.mark.parametrize(
    "content",
    [
        b'{"posterior": {"con',
        b'{"a": 1}',
        b'{"posterior": 3}',
        b"{" + b'"a":[' * 100_000,
        gzip.compress(b"m1 m2 dist\n" * 999)[:40],
    ],
    ids=range(5),
)
def test_damaged_files_are_named(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"bad\.json: (this JSON|its samples|it is cut short)"):
        sp.read_events(tmp_path)


@pytest.mark.parametrize("place", ["run/posterior_samples", "GW1/mass_1"])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, place):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        kind = releases.records(SMALL).dtype if "run" in place else float
        file.create_dataset(place, (10**12,), kind, chunks=(1000,))
    with pytest.raises(ValueError, match=r"huge\.h5: .*the limit is"):
        sp.read_events(tmp_path)


def test_selecting_merging_thinning_and_saving(tmp_path):
    for name, scale in (("GW150914", 1), ("GW170817", 0.1)):
        pesummary(
            tmp_path / f"{name}.h5",
            {"run": (SMALL | {"mass_2": SMALL["mass_2"] * scale}, PRIORS["lal"])},
        )
    events = sp.read_events(tmp_path)
    heavy = events.select(lambda table: np.median(table["mass_2"]) > 5)
    assert (list(heavy), list(events.drop("GW150914"))) == (["GW150914"], ["GW170817"])
    assert repr(heavy.merge(events.drop(heavy))) == repr(events)
    thinned = events.thin(10, random_seed=0)["GW150914"]
    assert len(set(thinned["prior"]) & set(events["GW150914"]["prior"])) == 10
    sp.write_events(events, tmp_path / "saved.h5")
    assert sp.read_events(tmp_path / "saved.h5").sources == events.sources
    for wrong, message in (
        (lambda: events.merge(heavy), "in both"),
        (lambda: events.drop("GW0"), "No event is named"),
    ):
        with pytest.raises(ValueError, match=message):
            wrong()


def test_real_files(real_data):
    folder = real_data / "formats"
    native = only(sp.read_events(folder / "GW170818_GWTC-1.hdf5"))
    with h5py.File(folder / "GW170818_GWTC-1.hdf5") as file:
        assert_allclose(native["prior"], file["Overall_posterior"]["luminosity_distance_Mpc"] ** 2)
    made = [only(sp.read_events(path, prior="euclidean")) for path in sorted(folder.glob("made_*"))]
    assert len(made) == 3
    for table in made:
        assert set(table["mass_1"]) <= set(native["mass_1"])
        assert_allclose(list(table.values()), list(made[0].values()))
    assert_allclose(only(sp.read_events(folder / "bilby_1.4.0_example_result.json"))["prior"], 1)
    for name, options, message, count in (
        ("formats/lalinference_posterior_samples.dat", {"prior": "euclidean"}, "Give prior=", 1996),
        (
            "gw170817/high_spin_PhenomPNRT_posterior_samples.dat.gz",
            {"prior": "euclidean"},
            "Give prior=",
            9117,
        ),
    ):
        assert len(only(sp.read_events(real_data / name, **options))["prior"]) == count
        with pytest.raises(ValueError, match=message):
            sp.read_events(real_data / name)
    for label, limit, count in (
        (None, 0.89, 4041),
        ("IMRPhenomPv2NRT_lowSpin_posterior", 0.05, 8078),
    ):
        events = sp.read_events(real_data / "gw170817/GW170817_GWTC-1.hdf5", label)
        assert (events.max_spin["GW170817"], len(only(events)["a_2"])) == (limit, count)
    assert set(sp.read_events(real_data / "gwtc3_spins/events.h5").max_spin.values()) == {1}
    found = sp.read_injections(real_data / "gwtc3_spins/injections.h5")
    assert (found.max_spin, len(found["cos_tilt_2"])) == (0.998, 40_969)
    with pytest.raises(ValueError, match=r"PyCBC.*source frame"):
        sp.read_events(folder / "pycbc_2ogc_GW170814.hdf")
