"""One threshold for events and injections, merged runs, and footprints."""

import healpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sirenppl as sp
from sirenppl.data.thresholds import require_same_threshold


def signals(count, seed, lowest=8, farthest=4000, reach=1):
    """Sources uniform in volume, and those of them whose noisy SNR is above `lowest`."""
    rng = np.random.default_rng(seed)
    mass = rng.uniform(20, 40, count)
    distance = farthest * rng.random(count) ** (1 / 3)
    snr = reach * 700 * mass * rng.beta(2, 4, count) / distance + rng.normal(size=count)
    table = {
        "mass_1": mass,
        "luminosity_distance": distance,
        "prior": 3 * distance**2 / farthest**3 / 20,
        "snr": snr,
        "far": np.exp(2 * (8 - snr)),
        "ra": rng.uniform(0, 2 * np.pi, count),
        "dec": np.arcsin(rng.uniform(-1, 1, count)),
    }
    return {name: values[snr > lowest] for name, values in table.items()}


def injected(without=(), seed=0, years=1, extra=None, threshold=None, **options):
    table = {k: v for k, v in signals(100_000, seed, **options).items() if k not in without}
    table |= {k: np.full(len(table["prior"]), v) for k, v in (extra or {}).items()}
    return sp.Injections(table, 100_000, years, threshold=threshold)


def detected(count=100, keys=("snr", "far"), seed=1, threshold=None, **options):
    found = signals(40_000, seed, **options)
    rng = np.random.default_rng(seed)
    tables = {
        f"e{k}": {
            "mass_1": found["mass_1"][k] * rng.lognormal(0, 0.05, 20),
            "luminosity_distance": found["luminosity_distance"][k] * rng.lognormal(0, 0.2, 20),
            "prior": np.ones(20),
        }
        for k in range(count)
    }
    values = {key: dict(zip(tables, found[key], strict=False)) for key in keys}
    return sp.Events(tables, threshold=threshold, **values)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.floats(8, 13), st.floats(1e-4, 1))
def test_a_cut_keeps_the_same_signals_of_both_and_is_accepted(snr, far):
    events, injections = detected(), injected()
    kept, found = sp.cut(events, injections, snr=snr, far=far)
    assert list(kept) == [k for k in events if events.snr[k] >= snr and events.far[k] <= far]
    assert len(found) == np.sum((injections["snr"] >= snr) & (injections["far"] <= far))
    assert kept.threshold == found.threshold == (snr, far)
    assert (found.total, events.threshold) == (injections.total, None)
    require_same_threshold(kept, found)


def test_a_stand_in_snr_does_not_cut_the_injections_of_a_search():
    early = injected(["far"], 2, extra={"run": "O2"}, lowest=10, threshold=sp.Threshold(snr=10))
    late = injected(extra={"run": "O4a"}, threshold=sp.Threshold(far=1))
    events, found = sp.cut(*sp.cut(detected(), early.merge(late), far=0.5), far=0.25)
    assert len(found) == len(early) + np.sum(late["far"] < 0.25)
    assert min(events.snr.values()) < 10
    require_same_threshold(events, found.select(found["run"] > 4))


def test_semianalytic_injections_keep_their_snr_and_real_ones_their_far():
    early = injected(["far"], 2, extra={"run": "O2"}, lowest=10, threshold=sp.Threshold(snr=10))
    late = injected(["snr"], extra={"run": "O3"}, threshold=sp.Threshold(far=1))
    both = early.merge(late)
    table = detected(1)["e0"]
    snr = {"GW170104": 9.3, "GW190412": 8.1, "GW190413": 9.0}
    far = dict(zip(snr, [0.01, 0.1, 0.5], strict=True))
    events = sp.Events(dict.fromkeys(snr, table), snr=snr, far=far)
    require_same_threshold(events, both)
    kept, found = sp.cut(events, both, far=0.25)
    assert list(kept) == ["GW170104", "GW190412"]
    assert len(found) == len(early) + np.sum(late["far"] < 0.25)
    require_same_threshold(kept, found)
    assert list(sp.cut(events, both, snr=11, far=0.25)[0]) == ["GW190412"]
    with pytest.raises(ValueError, match="no observed SNR"):
        sp.cut(events, both, snr=11)


@pytest.mark.parametrize(
    ("events", "injections", "options", "message"),
    [
        ({}, {}, {}, "give snr="),
        ({"keys": ["far"]}, {}, {"snr": 9}, "e0, e1.* have no snr"),
        ({}, {"without": ["far"]}, {"far": 0.1}, "no column 'far'"),
        ({"threshold": sp.Threshold(12)}, {}, {"snr": 9}, "events were already cut"),
        ({}, {"threshold": sp.Threshold(far=1)}, {"far": 2}, "injections were already cut"),
        ({}, {}, {"snr": 9000}, "No event has SNR"),
    ],
)
def test_cuts_that_cannot_be_made(events, injections, options, message):
    with pytest.raises(ValueError, match=message):
        sp.cut(detected(**events), injected(**injections), **options)


@pytest.mark.parametrize(
    ("events", "injections", "message"),
    [
        ({"threshold": sp.Threshold(9)}, {"threshold": sp.Threshold(8)}, "selected with SNR above"),
        ({"keys": ["snr"]}, {"lowest": 9, "without": ["far"]}, "SNR above 9, but"),
        ({"keys": ["far"]}, {"threshold": sp.Threshold(far=0.25)}, "FAR below 0.25 per year, but"),
        ({"keys": ["snr"], "lowest": 12}, {"without": ["far"]}, "had a higher threshold"),
        ({"keys": ["far"], "lowest": 11}, {}, "had a tighter threshold"),
    ],
)
def test_known_mismatches_are_refused(events, injections, message):
    with pytest.raises(ValueError, match=f"{message}.*sp.cut"):
        require_same_threshold(detected(**events), injected(**injections))


def test_sound_events_pass_however_near_and_loud_the_population_is():
    injections = injected()
    for seed in range(1, 11):
        require_same_threshold(detected(200, seed=seed), injections)
    nearby = detected(60, farthest=40)
    assert min(nearby.snr.values()) > 10
    require_same_threshold(nearby, injections)


def test_events_and_injections_are_of_the_same_runs():
    events = detected()
    events = sp.Events(events, run=dict.fromkeys(events, "O3b"))
    o3, o4 = injected(extra={"run": "O3"}), injected(seed=2, extra={"run": "O4a"})
    require_same_threshold(events, o3)
    with pytest.raises(ValueError, match=r"other runs: e0 \(O3b\)"):
        require_same_threshold(events, o4)
    with pytest.raises(ValueError, match="None of the 100 events is from O4a"):
        require_same_threshold(events, o3.merge(o4))
    with pytest.raises(ValueError, match="O3, whose time would count twice"):
        o3.merge(injected(seed=3, extra={"run": "O3a"}))


def expected_count(injections):
    """And its variance, for a population that is uniform in volume."""
    terms = injections.years * injections["luminosity_distance"] ** 2 / injections["prior"]
    count = terms.sum() / injections.total
    return np.array([count, np.sum(terms**2) / injections.total**2 - count**2 / injections.total])


def test_merged_runs_add_their_counts_and_variances():
    first, second = injected(years=0.3), injected(seed=2, years=2, reach=1.3).subsample(0.2, 0)
    count, variance = expected_count(first.merge(second))
    apart = expected_count(first) + expected_count(second)
    assert count == pytest.approx(apart[0], rel=1e-12)
    # The merged runs count as one campaign, which overstates the variance by under the found share.
    assert 1 <= variance / apart[1] < 1 / (1 - len(second) / second.total)
    with pytest.raises(ValueError, match="years="):
        first.merge(injected(years=None))


def test_a_footprint_gives_its_share_of_the_selection():
    north = 0.5 * (healpy.pix2ang(4, np.arange(192))[0] < 1)
    whole, variance = expected_count(injected())
    blind = injected(["ra", "dec"]).within(north)
    assert expected_count(blind)[0] == pytest.approx(whole * north.mean())
    seen = injected().within(north)
    assert abs(expected_count(seen)[0] - whole * north.mean()) < 3 * np.sqrt(variance)
    assert seen["dec"].min() > 0.3
    with pytest.raises(ValueError, match="already have a footprint"):
        seen.subsample(0.5).within(north)
    with pytest.raises(ValueError, match="between 0 and 1"):
        injected().within(4 * north)


def test_records_survive_every_operation(tmp_path):
    spins = {"a_1": np.full(20, 0.3), "a_2": np.full(20, 0.01)}
    events = sp.Events(
        {"GW230529": detected(1)["e0"] | spins | {"far": np.full(20, 1e-3)}},
        snr={"GW230529": 11.6},
        max_spin=(0.99, 0.05),
        threshold=sp.Threshold(8),
    )
    events = events.merge(detected(3, threshold=sp.Threshold(8))).drop("e1").thin(5, 0)
    sp.write_events(events, tmp_path / "e.h5")
    back = sp.read_events(tmp_path / "e.h5")
    kept = [getattr(back, key)["GW230529"] for key in ("snr", "far", "run", "max_spin")]
    assert kept == [11.6, 1e-3, "O4a", (0.99, 0.05)]
    assert (back.threshold, len(back["GW230529"]["a_2"]), len(back.snr)) == ((8, None), 5, 3)

    table = injected(extra={"run": "O4b", "chi_eff": 0.1}).table
    table = {name: values for name, values in table.items() if "max_spin" not in name}
    found = sp.Injections(table, 1e5, threshold=sp.Threshold(far=1), max_spin=(0.998, 0.4))
    found = found.within(np.arange(48) < 20).subsample(0.1, 0)
    sp.write_injections(found, tmp_path / "i.h5")
    back = sp.read_injections(tmp_path / "i.h5")
    assert (back.threshold, back.runs, back.max_spin) == ((None, 1), ["O4b"], 0.998)
    assert_array_equal(back.footprint, found.footprint)
    assert_allclose(back["max_spin_2"], 0.4)
    np.testing.assert_equal(back.table, found.table)
