"""Selection by direction, and given the distance, against sums over galaxies."""

import healpy as hp
import numpy as np
import pymc as pm
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose

import sirenppl as sp
from sirenppl.likelihoods.mass_selection import given_distance
from tests import helpers, scenes
from tests import reference_hosts as ref
from tests.scenes import THRESHOLD, Z_RANGE, dark_model, terms_at

H0S = (50, 70, 100)
FRACTION = 0.7
CUT = sp.selection.DistanceCut(THRESHOLD, 0.1)
DETECTED = ref.distance_cut(THRESHOLD, 0.1)
PIXEL_DEC = hp.pix2ang(2, np.arange(48), lonlat=True)[1]
NORTH = PIXEL_DEC > 0
# Multiples of the 2% to which a sensitivity is rounded.
RANGES = np.exp(0.02 * np.round(PIXEL_DEC / 4))


@pytest.fixture(scope="module")
def table():
    """The north has a wall of galaxies, so beta depends on where it runs."""
    rng = np.random.default_rng(1)
    found = scenes.galaxies(6000, rng)
    wall = (found["dec"] > 20) & (rng.random(6000) < 0.3)
    found["z"][wall] = found["true_z"][wall] = rng.uniform(0.18, 0.2, wall.sum())
    return found


def hosts_of(table, footprint=None):
    footprint = np.ones(12) if footprint is None else footprint
    return sp.Hosts(table, completeness=FRACTION, z_range=Z_RANGE, footprint=footprint)


def over_hosts(table, H0, function, by_galaxy, by_pixel, slope=0.0):
    """The sum of function(z, distance, range) over all hosts, with weights on the sky."""
    distance, volume = ref.curves(FlatLambdaCDM(H0, 0.3065))
    edges = np.unique([*np.geomspace(1e-3, 10, 4000), *Z_RANGE])
    z = (edges[1:] + edges[:-1]) / 2
    shells = volume(z) * np.diff(edges)
    covered = FRACTION * ((z > Z_RANGE[0]) & (z < Z_RANGE[1]))
    each = 4 * np.pi * covered @ shells / len(table["z"])
    galaxies = function(table["z"], distance(table["z"]), by_galaxy[1])
    galaxies = each * np.sum(by_galaxy[0] * galaxies * (1 + table["z"]) ** (slope - 1))
    missing = function(z, distance(z), by_pixel[1][:, None]) @ (
        shells * (1 - covered) * (1 + z) ** (slope - 1)
    )
    return galaxies + 4 * np.pi * np.mean(by_pixel[0] * missing)


def sky_weights(table, chosen, ranges):
    pixel = hp.ang2pix(2, table["ra"], table["dec"], lonlat=True)
    return (chosen[pixel], ranges[pixel]), (chosen, ranges)


@pytest.mark.parametrize(
    ("chosen", "ranges"),
    [(NORTH * 1.0, None), (np.linspace(1, 0.2, 48), None), (None, RANGES), (NORTH * 1.0, RANGES)],
    ids=["mask", "probabilities", "sensitivity", "both"],
)
def test_beta_runs_over_the_selections_sky(table, chosen, ranges):
    selection = CUT if chosen is None else CUT.within(chosen)
    selection = selection if ranges is None else selection.with_sensitivity(ranges)
    event = [scenes.blob(10, 60, 100, 800, 0.1, np.random.default_rng(0))[0]]
    found, isotropic = (
        terms_at(dark_model(hosts_of(table), event, s), H0S) for s in (selection, CUT)
    )

    def log_beta(*maps):
        weights = sky_weights(table, *(np.ones(48) if m is None else m for m in maps))
        return np.log(
            [over_hosts(table, H0, lambda z, d, s: DETECTED(z, d / s), *weights) for H0 in H0S]
        )

    expected = log_beta(None, None) - log_beta(chosen, ranges)
    assert np.ptp(expected) > 0.05
    assert_allclose((found - isotropic)[:, 0], expected, atol=0.003)


def test_cones_of_different_areas_share_the_beta_of_the_whole_sky(table):
    cones = [sp.Cone(45, 60, 300, 800, 0.1), sp.Cone(0, 0, 50, 300, 0.1)]
    found = terms_at(dark_model(hosts_of(table), cones, CUT), H0S)[:, 0]
    catalogue = ref.Catalogue(table, Z_RANGE, FRACTION, per_cone=False)
    own = ref.Cone(45, 60, 300, 800, 0.1)
    # The reference gives its own beta only to what it knows as a cone.
    event = type("Event", (), {"near": own.near, "sky": own.sky, "__call__": own.__call__})()
    expected = scenes.reference_terms(catalogue, [(None, event)], H0S, DETECTED)[:, 0]
    assert_allclose(found, expected, atol=0.005)


def test_a_cone_and_a_counterpart_see_the_range_in_their_direction(table):
    cone, relative = sp.Cone(45, 60, 300, 800, 0.1), RANGES[hp.ang2pix(2, 45, 60, lonlat=True)]
    pair = CUT.with_sensitivity(RANGES), sp.selection.DistanceCut(THRESHOLD * relative, 0.1)
    assert_allclose(
        *(terms_at(dark_model(hosts_of(table), [cone], s), H0S) for s in pair), atol=1e-6
    )

    def bright(selection, host):
        with pm.Model() as model:
            cosmology = helpers.cosmology(pm.Uniform("H0", 20, 140))
            sp.BrightSiren("gw", cosmology, {"a": host}, selection=selection, observed={"a": cone})
        return terms_at(model, H0S)

    assert_allclose(*(bright(s, sp.Counterpart(0.17, 0.01, 45, 60)) for s in pair), atol=1e-6)
    with pytest.raises(ValueError, match="'a': it has no direction"):
        bright(pair[0], sp.Counterpart(0.17, 0.01))


@pytest.mark.parametrize("kind", ["cone", "map", "samples", "volume"])
def test_given_distance_matches_the_sum_over_galaxies(table, kind):
    pairs = scenes.events(kind, table, 1, 0.1, np.random.default_rng(0), area=200)
    model = dark_model(hosts_of(table), scenes.observed(pairs), sp.selection.GivenDistance(1.5))
    event = pairs[0][1]
    ra, dec, area = event.sky()
    at = getattr(event, "at", lambda ra, dec, d, z: event(ra, dec, d))
    catalogue = ref.Catalogue(table, Z_RANGE, FRACTION, per_cone=False)

    def marginal(z, d, _):
        nodes = np.geomspace(1e-3, 10, 1500)
        curve = area * at(
            ra,
            dec,
            np.exp(np.interp(np.log(nodes), np.log(z[np.argsort(z)]), np.log(np.sort(d))))[None],
            nodes,
        ).sum(axis=0)
        return np.interp(z, nodes, curve) * np.ones_like(_)

    expected = []
    for H0 in H0S:
        curves = ref.curves(FlatLambdaCDM(H0, 0.3065))
        # Under a selection that is even in z, the reference gives Z_i over a beta that is known.
        (ratio,) = catalogue.terms(
            event, [curves], lambda z, d: z > Z_RANGE[1], lambda z: (1 + z) ** 1.5
        )
        whole = sky_weights(table, np.ones(48), np.ones(48))
        beyond = over_hosts(table, H0, lambda z, d, s: (z > Z_RANGE[1]) * s, *whole, slope=1.5)
        expected.append(ratio + np.log(beyond / over_hosts(table, H0, marginal, *whole, slope=1.5)))
    expected = np.log(0.9 * np.exp(expected) + 0.1) if kind == "cone" else expected
    assert_allclose(terms_at(model, H0S)[:, 0], expected, atol=0.01)


@pytest.fixture(scope="module")
def physical(table):
    detector = sp.simulate.Detector("O4", threshold=40, sky_area=3000)
    options = {"samples": 300, "injections": 5000, "detector": detector, "random_seed": 0}
    return sp.simulate.catalogue(
        helpers.cosmology(), scenes.nearby_population(), 12, hosts=table, **options
    )


def test_without_galaxies_or_masses_nothing_measures_H0(table, physical):
    """However the selection's beta rises with H0."""
    z, distance = np.linspace(0, 3, 20), np.linspace(0, 9000, 200)
    rising = sp.selection.Tabulated(
        z, distance, np.exp(-((distance / (700 * (1 + z[:, None]))) ** 3))
    )
    # It would be 3 in a Euclidean space.
    assert 2.5 < given_distance(rising, sp.Population()).mass_slope < 3
    empty = sp.Hosts(table, completeness=0)
    for observed, selection, population in (
        (physical.maps(), physical.injections, helpers.population()),
        (physical.cones(), rising, None),
        (physical.events, sp.selection.GivenDistance(), None),
    ):
        terms = terms_at(dark_model(empty, observed, selection, population), (25, 70, 135))
        assert np.ptp(terms, axis=0).max() < 0.002


def test_another_mass_slope_is_another_rate(table, physical):
    maps = physical.maps()
    steeper = dark_model(hosts_of(table), maps, sp.selection.GivenDistance(3))
    rising = sp.Population(rate=sp.rate.PowerLaw(1))
    usual = dark_model(hosts_of(table), maps, sp.selection.GivenDistance(), rising)
    assert_allclose(terms_at(steeper, H0S), terms_at(usual, H0S), atol=1e-9)


def test_injections_directions_and_footprints_reach_beta(table, physical):
    """Injections that were found only in the north see the hosts there."""
    found, rng = physical.injections, np.random.default_rng(0)
    # The same binaries in each of 48 directions, so that no noise tells the sets apart.
    ra, dec = np.radians(hp.pix2ang(2, np.arange(48), lonlat=True))
    columns = {
        name: np.tile(found[name][:1000], 48)
        for name in ("mass_1", "mass_2", "luminosity_distance", "prior")
    }
    without = sp.Injections(columns, 48 * found.total)
    everywhere = sp.Injections(
        columns | {"ra": ra.repeat(1000), "dec": dec.repeat(1000)}, without.total
    )

    def terms(injections):
        model = dark_model(hosts_of(table), events, injections, helpers.population())
        return terms_at(model, H0S)

    events = sp.Events(dict(physical.events.thin(50, rng)))
    whole, northern = terms(without), terms(without.within(NORTH))
    assert np.ptp((northern - whole)[:, 0]) > 0.02
    assert_allclose(terms(everywhere), whole, atol=1e-3)
    assert_allclose(terms(everywhere.within(NORTH)), northern, atol=1e-3)
    assert_allclose(terms(everywhere.select(NORTH.repeat(1000))), northern, atol=1e-3)


def test_routes_that_cannot_be_right_are_refused(table, physical):
    maps, hosts = physical.maps(), hosts_of(table)
    with pytest.raises(TypeError, match="GivenDistance"):
        dark_model(hosts, maps, sp.selection.SnrCut(20, 50, 0.5))
    with pytest.raises(ValueError, match=r"errors run from 5% to 25%.*GivenDistance"):
        dark_model(hosts, [sp.Cone(0, 0, 90, 200, 0.05), sp.Cone(0, 0, 90, 900, 0.25)], CUT)
    with pytest.raises(TypeError, match="distance alone"):
        dark_model(
            None, [sp.HostList(900, 0.1, [0.2], [1], (0.01, 1))], sp.selection.GivenDistance()
        )
    precise = {k: sp.Cone(0, 0, 1, 400 + k, 0.05) for k in range(10)}
    counterparts = {k: sp.Counterpart(0.09, 0) for k in precise}
    for selection, error, words in (
        (sp.selection.GivenDistance(), TypeError, "for dark sirens"),
        (physical.injections, ValueError, "Give posterior samples"),
    ):
        with pm.Model(), pytest.raises(error, match=words):
            sp.BrightSiren(
                "gw",
                helpers.cosmology(),
                counterparts,
                helpers.population(),
                selection=selection,
                observed=precise,
            )


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: CUT.within(np.ones(13)), "13 pixels"),
        (lambda: CUT.within(np.full(12, 2)), "between 0 and 1"),
        (lambda: CUT.within(NORTH).within(NORTH), "already"),
        (lambda: CUT.with_sensitivity(np.full(12, 190.0)), "relative range"),
        (lambda: CUT.with_sensitivity(np.full(12, np.nan)), "relative range"),
        (lambda: sp.selection.GivenDistance(7), "mass_slope"),
    ],
)
def test_bad_skies_are_refused(make, words):
    with pytest.raises(ValueError, match=words):
        make()
