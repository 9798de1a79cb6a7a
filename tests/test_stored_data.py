"""Events and injections of each released format still open whole. Never write these again."""

import numpy as np
import pytest
from numpy.testing import assert_equal

import sirenppl as sp
from tests.helpers import ROOT

STORED = ROOT / "tests/stored"
TABLE = {
    "mass_1": [36, 38, 40],
    "mass_2": [29, 28, 30],
    "luminosity_distance": [400, 450, 500],
    "prior": [1, 2, 4],
    "ra": [1, 2, 5],
    "dec": [-0.5, 0.5, 1],
}


def test_events_of_format_1():
    events = sp.read_events(STORED / "events_1.h5")
    assert_equal(
        dict(events), {"GW150914": TABLE, "mock": TABLE | {"luminosity_distance": [4, 5, 6]}}
    )
    assert events.sources["GW150914"][1:3] == ("Overall_posterior", "euclidean")
    assert (events.threshold, events.snr, events.max_spin["mock"]) == (None, {}, 0.99)


def test_injections_of_format_1():
    injections = sp.read_injections(STORED / "injections_1.h5")
    assert_equal(injections.table, TABLE)
    assert (injections.total, injections.years) == (1000.5, 2)
    assert (injections.threshold, injections.footprint) == (None, None)


def test_events_of_format_2():
    events = sp.read_events(STORED / "events_2.h5")
    assert_equal(events["GW150914"]["a_2"], [0.01, 0.02, 0.03])
    assert (events.snr, events.far) == ({"GW150914": 24.4}, {"GW150914": 1e-7})
    assert events.max_spin == {"GW150914": (0.99, 0.05), "mock": 0.99}
    assert events.threshold == sp.Threshold(far=1)


def test_injections_of_format_2():
    injections = sp.read_injections(STORED / "injections_2.h5")
    assert_equal(injections["far"], [np.nan, 0.1, 0.5])
    assert_equal(injections["max_spin_2"], [0.99, 0.4, 0.99])
    assert (injections.runs, injections.threshold) == (["O1", "O3", "O4a"], (10, 1))
    assert injections.footprint.values.mean() == pytest.approx(0.725)
