"""Checks of the report that a real fit trips. test_sample and test_grid trip the others."""

import _thread
import signal
import threading

import numpy as np
import pymc as pm
import pytest

import sirenppl as sp
from sirenppl.inference import progress
from tests import helpers, scenes

pytestmark = pytest.mark.filterwarnings("ignore:The fit failed")


def statuses(model, **options):
    idata = sp.sample(250, model=model, random_seed=0, quiet=True, details=False, **options)
    return sp.report(idata).to_frame()


def test_few_samples_trip_the_checks_of_monte_carlo_error(mock):
    def not_ok(events, **changes):
        model = helpers.siren_model(events, mock.injections, lambda: helpers.population(**changes))
        return set(statuses(model).query("status != 'ok'").index) - {"fixed masses"}

    assert not not_ok(mock.events)
    heavy = mock.events.select(lambda table: table["mass_1"].mean() > 30).thin(3, 0)
    assert {"effective samples", "Monte Carlo error"} <= not_ok(
        heavy, peak_width=0.3, peak_fraction=0.3
    )
    model = helpers.siren_model(
        mock.events.thin(6, 0), mock.injections.subsample(0.05, 0), wiggles, H0=68
    )
    assert statuses(model).loc["variance", "status"] == "note"


def wiggles():
    """So fine that only the samples' noise can constrain them."""
    sizes = pm.Normal("sizes", shape=3)

    def density(m):
        waves = (sizes[k] * pm.math.sin((60 + 17 * k) * pm.math.log(m)) for k in range(3))
        return pm.math.exp(sum(waves)) / m**3

    return sp.Population(sp.mass.Custom(density, 2, 150))


def test_samples_beyond_the_injections_are_noted(mock):
    name = max(mock.events, key=lambda name: mock.events[name]["mass_1"].mean())
    keep = mock.injections["mass_1"] < np.median(mock.events[name]["mass_1"])
    table = {column: values[keep] for column, values in mock.injections.table.items()}
    model = helpers.siren_model(mock.events, sp.Injections(table, mock.injections.total))
    check = statuses(model).loc["coverage"]
    assert check["status"] == "note"
    assert f"% of {name}" in check["finding"]


def test_divergences_fail():
    """At a cliff no step is small enough, so the retries cannot mend it."""
    with pm.Model() as model:
        pm.Potential("cliff", pm.math.where(pm.Normal("x", shape=4)[0] > 1, -1e4, 0.0))
    assert statuses(model).loc["divergences", "status"] == "FAILED"


@pytest.mark.parametrize(("every", "status"), [(10, "note"), (3, "FAILED")])
def test_a_map_that_lacks_distances(every, status):
    probability, mu, sigma = scenes.blob_layers(10, 10, 100, 500, 0.1)
    mu[::every] = np.inf
    hosts = sp.Hosts(scenes.galaxies(2000, np.random.default_rng(0)), completeness=0)
    events = [sp.SkyMap(probability, mu, sigma, nest=False)]
    model = scenes.dark_model(hosts, events, sp.selection.DistanceCut(1000, 0.1))
    assert statuses(model).loc["map distances", "status"] == status


@pytest.mark.parametrize(
    ("prior", "status", "words"),
    [
        (lambda: pm.Uniform("H0", 20, 140), "ok", "No parameter"),
        (lambda: pm.Uniform("H0", 69.9, 70.1), "ok", "No parameter"),
        (lambda: pm.Uniform("H0", 62, 1000), "ok", "No parameter"),
        (lambda: pm.Uniform("H0", 20, 66), "FAILED", "H0 at its upper end"),
        (lambda: pm.TruncatedNormal("H0", 100, 30, lower=74), "FAILED", "H0 at its lower end"),
        (lambda: pm.Uniform("H0", 70, 85), "note", "H0 at its lower end"),
    ],
)
def test_railing(prior, status, words):
    with pm.Model() as model:
        sp.BrightSiren(
            "gw",
            helpers.cosmology(prior()),
            {"a": sp.Counterpart(0.1, 0.0)},
            selection=sp.selection.DistanceCut(1000, 0.03),
            observed={"a": sp.Cone(0, 0, 1, 460, 0.03)},
        )
    check = statuses(model).loc["railing"]
    assert check["status"] == status
    assert words in check["finding"]


@pytest.fixture
def interruptible():
    """A shell that runs the tests in the background has told them to ignore interrupts."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_an_interrupt_returns_the_draws_so_far(backend, monkeypatch, tmp_path):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 3, 2, shape=4), 2, observed=np.full(4, 5.0))
    make_phase, sent = progress.Phase, threading.Event()

    def interrupting(update):
        def watch(share):
            if interrupting.count == 5 and share > 0.001 and not sent.is_set():
                sent.set()
                _thread.interrupt_main()

        interrupting.count += 1  # The fifth phase is the main chains.
        return make_phase(watch)

    interrupting.count = 0
    monkeypatch.setattr(progress, "Phase", interrupting)
    idata = sp.sample(1_000_000, model=model, backend=backend, thin=1, random_seed=0, quiet=True)
    x = idata.posterior["x"].values
    assert 500 < x.shape[1] < 1_000_000
    assert (x.mean(), x.std()) == pytest.approx((4, 2**0.5), abs=0.1)
    assert "interrupted" in sp.report(idata).failures
    idata.to_netcdf(tmp_path / "part.nc")
