"""The events are one catalogue, and a result belongs to one fit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_array_equal

import sirenppl as sp
from tests import helpers, scenes
from tests.scenes import dark_model

pytestmark = pytest.mark.filterwarnings("ignore:The fit failed", "ignore:LOO is unreliable")
CUT = sp.selection.DistanceCut(1000, 0.1)


@pytest.fixture(scope="module")
def table():
    return scenes.galaxies(5000, np.random.default_rng(0))


@pytest.fixture(scope="module")
def located(table):
    detector = sp.simulate.Detector("O4", threshold=40, sky_area=2000)
    options = {"samples": 200, "injections": 3000, "detector": detector, "random_seed": 0}
    return sp.simulate.catalogue(
        helpers.cosmology(), scenes.nearby_population(), 16, hosts=table, **options
    )


def fit(model):
    return sp.sample(250, model=model, random_seed=0, quiet=True, details=False)


def test_parts_of_one_catalogue_give_one_rate(table, located):
    events, injections, _ = located
    with pm.Model() as model:
        cosmology = helpers.cosmology(pm.Uniform("H0", 67, 69))
        first = list(events)[:3]
        hosts = sp.Hosts(table, completeness=0)
        sp.DarkSiren(
            "a",
            cosmology,
            hosts,
            helpers.population(),
            selection=injections,
            observed=events.select(first),
        )
        sp.SpectralSiren(
            "b", cosmology, helpers.population(), selection=injections, observed=events.drop(first)
        )
    split = fit(model).posterior
    with pm.Model() as model:
        cosmology = helpers.cosmology(pm.Uniform("H0", 67, 69))
        sp.SpectralSiren(
            "gw", cosmology, helpers.population(), selection=injections, observed=events
        )
    whole = fit(model).posterior["gw_local_rate"].mean().item()
    assert_array_equal(split["a_local_rate"], split["b_local_rate"])
    assert split["a_local_rate"].mean() == pytest.approx(whole, rel=0.04)
    assert split["a_local_rate"].std() / split["a_local_rate"].mean() == pytest.approx(
        1 / 4, rel=0.1
    )


def test_an_event_in_two_likelihoods_under_two_names(located):
    again = sp.Events({"other": next(iter(located.events.values()))}).thin(100, 0)
    with (
        helpers.siren_model(*located[:2]) as model,
        pytest.raises(ValueError, match="counted twice"),
    ):
        sp.SpectralSiren(
            "more",
            helpers.cosmology(model["H0"]),
            helpers.population(),
            selection=located.injections,
            observed=again,
        )


def test_a_variable_keeps_its_name(located):
    with helpers.siren_model(*located[:2]) as model:
        pm.Deterministic("gw_local_rate", 2 * model["H0"])
    with pytest.raises(ValueError, match="'gw_local_rate' is kept"):
        fit(model)


@pytest.fixture(scope="module")
def cones(table):
    return scenes.observed(scenes.events("cone", table, 4, 0.1, np.random.default_rng(0), area=300))


def test_comparisons_and_hosts_need_the_same_fit(table, cones):
    hosts = sp.Hosts(table, completeness=0.5)
    model = dark_model(hosts, cones, CUT)
    rewritten = fit(
        dark_model(
            sp.Hosts(table, completeness=0.1),
            cones,
            sp.selection.DistanceCut(threshold=1e3, scatter=0.1),
        )
    )
    nearer = fit(dark_model(hosts, cones, sp.selection.DistanceCut(990, 0.1)))
    own = fit(model)
    assert len(sp.compare({"own": own, "rewritten": rewritten})) == 2
    with pytest.raises(ValueError, match="selections differ"):
        sp.compare({"own": own, "nearer": nearer})
    siren = model["gw"].owner.op.siren
    assert len(siren.host_probabilities("event0", own))
    for other, words in ((rewritten, "hosts"), (nearer, "selection")):
        with pytest.raises(ValueError, match=f"no fit of 'gw': it differs in its {words}"):
            siren.host_probabilities("event0", other)


def test_fits_in_threads_give_the_serial_results(table, cones, located):
    def work(k):
        if k % 2:
            return fit(helpers.siren_model(located.events.thin(30, k), located.injections))
        return fit(dark_model(sp.Hosts(table, completeness=k / 10 + 0.1), cones, CUT))

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(work, range(4)))
    for k, idata in enumerate(threaded):
        assert_array_equal(idata.posterior["H0"], work(k).posterior["H0"])
