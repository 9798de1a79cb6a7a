"""An event is counted once, under whatever names."""

import healpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sirenppl as sp
from sirenppl.data.duplicates import refuse_duplicates


def samples(seed, count=400, mass=30.0, distance=900.0, ra=1.0):
    rng = np.random.default_rng(seed)
    centres = {"mass_1": mass, "mass_2": mass / 2, "luminosity_distance": distance}
    table = {name: centre * rng.lognormal(0, 0.1, count) for name, centre in centres.items()}
    sky = {"ra": rng.normal(ra, 0.05, count), "dec": rng.normal(0.3, 0.05, count)}
    return table | sky | {"prior": np.ones(count)}


def layers(ra=1.0, distance=900.0):
    """Of a nested map about the direction of `samples`."""
    cosine = healpy.ang2vec(np.pi / 2 - 0.3, ra) @ healpy.pix2vec(8, np.arange(768), nest=True)
    probability = np.exp(200 * (cosine - 1))
    return probability / probability.sum(), distance * (1 + cosine / 50), np.full(768, 90.1)


def refused(first, second, names=("one", "other")):
    try:
        refuse_duplicates({"a": {names[0]: first}, "b": {names[1]: second}})
    except ValueError as error:
        message = str(error)
    else:
        return False
    assert f"would be counted twice: {names[0]!r} in 'a' and {names[1]!r} in 'b'" in message
    return True


@given(st.integers(1, 400), st.booleans(), st.sets(st.sampled_from(["mass_2", "ra", "dec"])))
def test_samples_are_known_after_thinning_shuffling_and_rounding(count, rounded, dropped):
    table = samples(0)
    rows = np.random.default_rng(count).permutation(400)[:count]
    kind = np.float32 if rounded else float
    copy = {k: v[rows].astype(kind).astype(float) for k, v in table.items() if k not in dropped}
    copy["prior"] = copy["luminosity_distance"] ** 2
    with pytest.raises(
        ValueError, match=r"twice: 'a' in 'gw' and 'c' in 'gw' hold the same data\."
    ):
        refuse_duplicates({"gw": {"a": table, "b": samples(1), "c": copy}})


def test_two_thinnings_of_one_posterior_are_one_event():
    events = sp.Events({"a": samples(0, 10_000)})
    assert refused(events.thin(400, 1)["a"], events.thin(400, 2)["a"])


@pytest.mark.parametrize("column", ["mass_1", "mass_2", "luminosity_distance", "ra", "dec"])
def test_tables_that_differ_in_one_column_are_two_events(column):
    table = samples(0)
    assert not refused(table, table | {column: table[column] * 1.01})


@pytest.mark.parametrize("decimals", [1, 12])
def test_similar_posteriors_are_distinct_even_with_few_digits(decimals):
    tables = [samples(seed) for seed in range(500)]
    events = {
        f"sim{k}": {name: table[name].round(decimals) for name in ("mass_1", "luminosity_distance")}
        for k, table in enumerate(tables)
    }
    refuse_duplicates({"gw": events})
    with pytest.raises(
        ValueError, match=r"'sim7' in 'gw' and 'again' in 'gw' hold the same data\."
    ):
        refuse_duplicates({"gw": events | {"again": events["sim7"]}})


@pytest.mark.parametrize("saved", [float, np.float32, np.round])
def test_many_cones_with_one_centre_are_distinct(saved):
    distances = map(saved, np.random.default_rng(0).normal(900, 90, 5000))
    cones = {f"c{k}": sp.Cone(10, 0, 100, float(d), 0.2) for k, d in enumerate(distances)}
    refuse_duplicates({"gw": cones})
    if saved is float:
        with pytest.raises(ValueError, match="'c3' in 'gw' and 'again'"):
            refuse_duplicates({"gw": cones | {"again": cones["c3"]}})


def test_localisations_are_known_in_another_form():
    sky_map = sp.SkyMap(*layers(), nest=True)
    ring = [healpy.reorder(layer, n2r=True).astype(np.float32) for layer in layers()]
    finer = [np.repeat(layer, 4) for layer in layers()]
    assert refused(sky_map, sp.SkyMap(*ring, nest=False, prior="source_frame"))
    assert refused(sky_map, sp.SkyMap(finer[0] / 4, *finer[1:], nest=True))
    assert not refused(sky_map, sp.SkyMap(*layers(distance=900.001), nest=True))

    numbers = np.array([10.1, 20.2, 30.3, 400.4, 0.1])
    assert refused(sp.Cone(*numbers), sp.Cone(*numbers.astype(np.float32)))
    volume = 10, 20, 900, np.diag([100, 0.1, 0.1])
    assert refused(sp.ErrorVolume(*volume), sp.ErrorVolume(*volume, lensing=0))
    hosts = sp.HostList(900, 0.01, [0.1, 0.2], [1, 2], (0, 1))
    assert refused(hosts, sp.HostList(900, 0.01, [0.2, 0.1], [2, 1], (0, 1)))
    assert not refused(hosts, sp.HostList(901, 0.01, [0.1, 0.2], [1, 2], (0, 1)))


@pytest.mark.parametrize(
    ("names", "if_alike", "if_unlike"),
    [
        (("x", "x"), True, True),
        (("GW170104", "GW170104_101158"), True, True),
        (("GW190814_211038", "gw190814_211039"), True, True),
        (("S170104", "GW170104_101158"), True, True),
        (("GW190521", "S190521g"), True, True),
        (("GW190521", "GW190521_074359"), False, False),
        (("GW190521", "S190521r"), False, False),
        (("GW190828_063405", "GW190828_065509"), False, False),
        (("S230601a", "S230601bf"), False, False),
        (("GW170104", "GW170105"), False, False),
        (("GW200129", "GW200129_065458"), True, False),
        (("GW200129_065458", "S200129m_bayestar"), True, False),
        (("GW170104_SEOBNR", "GW170104_Phenom"), True, False),
    ],
)
def test_names_decide_where_they_can_and_the_data_elsewhere(names, if_alike, if_unlike):
    alike = samples(1), sp.SkyMap(*layers(), nest=True), sp.Cone(57, 17, 30, 950, 0.1)
    unlike = samples(1, mass=10), samples(1, distance=3000), sp.SkyMap(*layers(ra=3), nest=True)
    assert [refused(samples(0), other, names) for other in alike] == [if_alike] * 3
    assert [refused(samples(0), other, names) for other in unlike] == [if_unlike] * 3


def test_real_events_are_distinct_and_known_across_releases(gwtc3, real_data):
    refuse_duplicates({"gw": gwtc3[0]})
    for name, table in sp.read_events(real_data / "ogc/events.h5").items():
        assert refused(gwtc3[0][name], table, (name, f"{name}_ogc"))
