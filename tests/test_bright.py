import numpy as np
import pymc as pm
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose

import sirenppl as sp
from tests import gw170817, helpers, scenes
from tests import reference_hosts as ref

CUT, DETECTED = sp.selection.DistanceCut(1000, 0.1), ref.distance_cut(1000, 0.1)
H0S = np.array([40, 60, 70, 80, 110])


def bright_model(counterpart, event, selection=CUT, population=None):
    observed = scenes.observed([(event, None)])
    with pm.Model() as model:
        cosmology = helpers.cosmology(pm.Uniform("H0", 20, 140))
        counterparts = {"event0": counterpart}
        sp.BrightSiren(
            "gw", cosmology, counterparts, population, selection=selection, observed=observed
        )
    return model


@pytest.mark.parametrize("kind", ["cone", "blob"])
@pytest.mark.parametrize(("sigma_z", "scatter"), [(0.0002, 0.1), (0.008, 0.02)])
def test_terms_match_the_integral_over_redshift(kind, sigma_z, scatter):
    ours, theirs = getattr(scenes, kind)(359.9, 30, 60, 500, scatter, np.random.default_rng(0))
    population = sp.Population(rate=sp.rate.PowerLaw(3))
    model = bright_model(sp.Counterpart(0.1, sigma_z, 0.5, 31), ours, population=population)
    z, ra, dec = np.geomspace(1e-4, 10, 100_000), np.array([0.5]), np.array([31])
    expected = []
    for H0 in H0S:
        distance, volume = ref.curves(FlatLambdaCDM(H0, 0.3065))
        mergers = volume(z) * (1 + z) ** 2
        likelihood = theirs(ra, dec, distance(z)[None])[0] * ref.normal(0.1, z, sigma_z)
        evidence = np.trapezoid(likelihood * mergers, z)
        expected.append(np.log(evidence / np.trapezoid(DETECTED(z, distance(z)) * mergers, z)))
    gaps = scenes.terms_at(model, H0S)[:, 0] - expected
    assert np.ptp(gaps) < 0.01


@pytest.mark.parametrize("kind", ["cone", "blob"])
def test_one_exact_galaxy_is_a_counterpart(kind):
    event, _ = getattr(scenes, kind)(120, -40, 60, 500, 0.15, np.random.default_rng(0))
    galaxy = {"ra": [120.5], "dec": [-39.0], "z": [0.11], "sigma_z": [0.0]}
    hosts, everything = (
        sp.Hosts(galaxy, completeness=sp.completeness.Complete()),
        sp.selection.Ignored(),
    )
    dark = scenes.terms_at(scenes.dark_model(hosts, [event], everything), H0S)
    bright = scenes.terms_at(
        bright_model(sp.Counterpart(0.11, 0, 120.5, -39), event, everything), H0S
    )
    assert np.ptp(bright) > 5
    assert np.ptp(dark - bright) < 0.002


def test_samples_are_conditioned_on_the_direction():
    rng = np.random.default_rng(0)
    across, along, noise = rng.normal(size=(3, 20_000))
    distance = 450 * np.exp(0.08 * across + 0.06 * noise)
    table = {"mass_1": np.ones(20_000), "luminosity_distance": distance, "prior": distance**2}
    table |= {"ra": np.radians(across % 360), "dec": np.radians(along)}
    H0s = np.linspace(40, 100, 121)
    for direction, shift, width in (((358.5, 0.5), -0.12, 0.06), ((), 0, 0.1)):
        model = bright_model(
            sp.Counterpart(0.1, 0, *direction), table, sp.selection.DistanceCut(2000, 0.1)
        )
        low, median, high = helpers.quantiles(H0s, scenes.terms_at(model, H0s)[:, 0] - np.log(H0s))
        assert median == pytest.approx(70 * scenes.TRUTH[0](0.1) / 450 / np.exp(shift), rel=0.01)
        assert np.log(high / low) / 2 == pytest.approx(width, rel=0.08)


def test_a_far_off_start_is_finite_and_slopes():
    model = bright_model(sp.Counterpart(0.1, 0), sp.Cone(0, 0, 1, 460, 0.005))
    terms = scenes.terms_at(model, [20, 30, 50, 70])[:, 0]
    assert np.isfinite(terms).all()
    assert (np.diff(terms) > 0).all()


def test_bad_counterparts():
    cone = sp.Cone(10, 10, 1, 400, 0.1)
    with pytest.raises(ValueError, match="'event0': the counterpart lies outside the cone"):
        bright_model(sp.Counterpart(0.1, 0, 20, 10), cone)
    table, _ = scenes.samples(200, 10, 10, 400, 0.1, np.random.default_rng(0))
    with pytest.raises(ValueError, match="degrees from the nearest sample"):
        bright_model(sp.Counterpart(0.1, 0, 3.49, 0.17), table)
    with pm.Model(), pytest.raises(ValueError, match="GW1, GW2 is only in"):
        sp.BrightSiren(
            "gw",
            helpers.cosmology(),
            {"GW1": sp.Counterpart(0.1, 0)},
            selection=CUT,
            observed={"GW2": cone},
        )


@pytest.mark.parametrize("name", list(gw170817.EXPECTED))
def test_gw170817_as_a_bright_siren(real_data, name):
    assert_allclose(gw170817.bright(real_data, name), gw170817.EXPECTED[name], atol=1)


def test_2mrs_declared_complete_fails(real_data):
    with pytest.warns(UserWarning, match="failed its checks .redshift edge"):
        gw170817.dark(real_data, sp.completeness.Complete())


def test_gw170817_as_a_dark_siren(real_data):
    peak, ranked = gw170817.dark(real_data)
    assert peak == pytest.approx(80, abs=5)
    assert gw170817.NGC_4993 in list(ranked["id_2mass"][:5])
