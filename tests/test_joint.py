"""Dark energy and gravity in every analysis, and several likelihoods in one model."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from astropy import cosmology as astropy_models
from numpy.testing import assert_allclose

import sirenppl as sp
from tests import helpers, scenes
from tests import reference_hosts as ref

CUT = sp.selection.DistanceCut(scenes.THRESHOLD, 0.1)
TABLE = scenes.galaxies(10_000, np.random.default_rng(0))
CONES, VOLUMES = (
    scenes.events(kind, TABLE, 3, 0.1, np.random.default_rng(1)) for kind in ("cone", "volume")
)


def declare(kind, cosmology, mock):
    hosts = sp.Hosts(TABLE, completeness=0.8, z_range=scenes.Z_RANGE)
    if kind == "spectral":
        sp.SpectralSiren(
            kind, cosmology, helpers.population(), selection=mock.injections, observed=mock.events
        )
    elif kind == "bright":
        event, host = {"GW1": sp.Cone(0, 0, 1, 450, 0.1)}, {"GW1": sp.Counterpart(0.1, 0.001)}
        sp.BrightSiren(kind, cosmology, host, selection=CUT, observed=event)
    else:
        events = [ours for ours, _ in (CONES if kind == "dark" else VOLUMES)]
        sp.DarkSiren(kind, cosmology, hosts, selection=CUT, observed=events)


KINDS = ("spectral", "dark", "emri", "bright")


def model_of(kinds, mock):
    with pm.Model() as model:
        Om0, Ode0, w0, wa = (
            pm.Normal(name, v) for name, v in (("Om0", 0.3), ("Ode0", 0.7), ("w0", -1), ("wa", 0))
        )
        Xi = sp.propagation.Xi(pm.Normal("Xi0", 1), 1.91)
        cosmology = sp.w0waCDM(pm.Uniform("H0", 20, 140), Om0, Ode0, w0, wa, propagation=Xi)
        for kind in kinds:
            declare(kind, cosmology, mock)
    return model


@pytest.fixture(scope="module")
def joint(mock):
    return model_of(KINDS, mock)


POINT = {"H0": 75, "Om0": 0.35, "Ode0": 0.5, "w0": -0.8, "wa": -0.6, "Xi0": 1.3}


def test_curvature_dark_energy_and_propagation_with_a_catalogue(joint):
    light, volume = ref.curves(astropy_models.w0waCDM(75, 0.35, 0.5, w0=-0.8, wa=-0.6))
    curves = [(lambda z: light(z) * (1.3 - 0.3 / (1 + z) ** 1.91), volume)]
    catalogue, detected = (
        ref.Catalogue(TABLE, scenes.Z_RANGE, 0.8),
        ref.distance_cut(scenes.THRESHOLD, 0.1),
    )
    for kind, pairs in (("dark", CONES), ("emri", VOLUMES)):
        expected = [catalogue.terms(event, curves, detected)[0] for _, event in pairs]
        assert_allclose(helpers.terms_function(joint, kind)(**POINT), expected, atol=0.003)


def test_a_joint_model_is_the_sum_of_its_parts(joint, mock):
    def log_likelihood(model):
        point = {name: np.array(float(v)) for name, v in POINT.items() if name != "H0"}
        logp = model.compile_fn(model.observedlogp, inputs=model.value_vars, mode="FAST_COMPILE")
        with np.errstate(all="ignore"):
            return logp(point | {"H0_interval__": np.array(-0.2)})

    parts = [log_likelihood(model_of([kind], mock)) for kind in KINDS]
    assert log_likelihood(joint) == pytest.approx(sum(parts), abs=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        {"Om0": 0.01, "Ode0": 1.9, "w0": -1, "wa": 0},  # No big bang.
        {"Om0": 0.3, "Ode0": 1.69, "w0": -1, "wa": 0},  # The distance turns over.
        {"Om0": -0.5},
        {"Xi0": -1.0},
        {"wa": 500.0},
    ],
)
def test_impossible_cosmologies_have_zero_probability(joint, change):
    for kind in KINDS:
        assert (helpers.terms_function(joint, kind)(**POINT | change) == -np.inf).all()


@pytest.fixture(scope="module")
def idata(mock):
    with pm.Model():
        cosmology = sp.Flatw0waCDM(70, 0.3, pm.Uniform("w0", -3, 0), pm.Uniform("wa", -3, 1))
        for kind in ("dark", "bright"):
            declare(kind, cosmology, mock)
        pm.Normal("pinned", cosmology.w(0.5), 0.01, observed=-1.0)
        pm.Normal("loose", cosmology.H(2.0), [50.0, 60.0], observed=[200.0, 210.0])
        return sp.sample(random_seed=0, quiet=True)


def test_the_pivot_of_w(idata):
    z, mean, sd = sp.pivot_w(idata)
    assert_allclose([z, mean, sd], [0.5, -1, 0.01], atol=0.003)
    assert sp.plot.equation_of_state(idata).get_ylabel() == "$w(z)$"


def test_where_the_expansion_is_best_measured(mock):
    with pm.Model():
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 20, 140), pm.Uniform("Om0", 0.05, 0.9))
        declare("bright", cosmology, mock)
        pm.Normal("bao", cosmology.H(0.9), 0.5, observed=117.0)
        idata = sp.sample(random_seed=0, quiet=True)
    assert_allclose(sp.pivot_H(idata), [0.9, 117, 0.5], atol=0.05)
    z, median = sp.plot.expansion_rate(idata).lines[0].get_data()
    assert np.interp(0.9, z, median) == pytest.approx(117 / 1.9, abs=0.1)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_the_terms_join_for_loo(idata):
    joined = az.loo(sp.join_terms(idata), pointwise=True)
    assert list(joined.elpd_i["term"].values) == [
        "dark_0",
        "dark_1",
        "dark_2",
        "GW1",
        "pinned[0]",
        "loose[0]",
        "loose[1]",
    ]
    assert joined.elpd == pytest.approx(
        sum(az.loo(idata, var_name=name).elpd for name in idata.log_likelihood), abs=0.02
    )
    assert "dark" in idata.log_likelihood


def test_an_event_is_counted_once():
    event, host = {"GW1": sp.Cone(0, 0, 50, 450, 0.1)}, {"GW1": sp.Counterpart(0.1, 0.001)}
    with pm.Model():
        sp.BrightSiren("bright", helpers.cosmology(), host, selection=CUT, observed=event)
        with pytest.raises(ValueError, match="counted twice: 'GW1' in"):
            sp.DarkSiren(
                "dark",
                helpers.cosmology(),
                sp.Hosts(TABLE, completeness=0.5),
                selection=CUT,
                observed=event,
            )
