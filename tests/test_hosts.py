"""Catalogues: their checks, their extent, and their completeness."""

import astropy.units as u
import healpy as hp
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sirenppl as sp
from sirenppl.hosts.cells import even_rule, two_point_rule
from sirenppl.likelihoods.layers import whole_sky_areas
from tests import helpers, scenes
from tests import reference_hosts as ref

COMPLETE = sp.completeness.Complete()
TWO = {"ra": [10.0, 350.0], "dec": [-5.0, 89.0], "z": [0.1, 0.2], "sigma_z": [0.0, 0.01]}
ALL_SKY = sp.Hosts(scenes.galaxies(20_000, np.random.default_rng(0)), completeness=COMPLETE)


@pytest.fixture(scope="module")
def universe():
    smooth = sp.simulate.DensityField(bias=1e-3, cells=8, random_seed=0)
    return sp.simulate.universe(
        helpers.cosmology(), (0, 0.4), 0.002, area=1500, field=smooth, random_seed=0
    )


@given(
    st.floats(-360, 360), st.sampled_from([-90, -89.5, 0, 33.3, 88, 90]), st.floats(0.01, 41_253)
)
def test_cones_cross_the_meridian_and_the_poles(ra, dec, area):
    found = ALL_SKY.sample.rows[ALL_SKY.in_cone(sp.Cone(ra, dec, area, 100, 0.1))]
    inside = ref.Cone(ra, dec, area, 100, 0.1).near(ALL_SKY.galaxies["ra"], ALL_SKY.galaxies["dec"])
    assert sorted(found) == list(np.flatnonzero(inside))


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(1e-3, 1e3)), min_size=1, max_size=6))
def test_two_points_keep_four_moments(galaxies):
    places, weights = np.array(galaxies).T
    moments = weights @ np.vander(places, 4, increasing=True)
    (positions,), (kept,) = two_point_rule(moments[None])
    assert (kept >= 0).all()
    assert_allclose(
        kept @ np.vander(positions, 4, increasing=True), moments, atol=1e-7 * moments[0]
    )


def test_tables_of_any_kind_and_unit():
    with_units = QTable(TWO | {"ra": np.radians(TWO["ra"]) * u.rad, "name": ["a", "b"]})
    for table in (with_units, pd.DataFrame(TWO).rename(columns=str.upper)):
        assert_allclose(sp.Galaxies(table)["ra"], TWO["ra"])
    assert list(sp.Galaxies(with_units)["Name"]) == ["a", "b"]


def test_the_cmb_frame_and_peculiar_velocities():
    apex = SkyCoord(l=264.021 * u.deg, b=48.253 * u.deg, frame="galactic").icrs
    ra, dec, c = apex.ra.deg, apex.dec.deg, 299_792.458
    table = {
        "ra": [ra, ra + 180, ra + 90],
        "dec": [dec, -dec, 0],
        "z": [0.01] * 3,
        "sigma_z": [1e-3] * 3,
    }
    galaxies = sp.Galaxies(table, frame="heliocentric", peculiar_velocity=400 * u.km / u.s)
    assert_allclose((galaxies["z"] - 0.01) * c / 1.01, [369.8, -369.8, 0], atol=0.6)
    assert_allclose(galaxies["sigma_z"], np.hypot(1e-3, 1.01 * 400 / c), rtol=2e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dec": [0, 91]}, "declination 'dec' is past 90 degrees.*row 1"),
        ({"z": [3000, 0.1]}, "'z' is no redshift"),
        ({"z": [-99, 0.1]}, "'z' is no redshift"),
        ({"z": [np.nan, 0.1]}, "'z' is missing"),
        ({"sigma_z": [-1, 0]}, "'sigma_z' is not between"),
        ({"ra": [0.1, 6.27], "dec": [1.5, -1.5]}, "look like radians"),
        ({"mass": [1.0]}, "'mass' does not have 2 rows"),
    ],
)
def test_bad_galaxies(change, message):
    with pytest.raises(ValueError, match=message):
        sp.Galaxies(TWO | change)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weight": [1, -1]}, ValueError, "weight is negative.*row 1"),
        ({"weight": [1, np.nan]}, ValueError, "weight is missing"),
        ({"weight": "mass"}, ValueError, "no column 'mass'. Present"),
        ({"weight": [1, 2, 3]}, ValueError, "shape"),
        ({"completeness": 1.2}, ValueError, "completeness must be between"),
        ({"completeness": sp.completeness.Complete}, TypeError, r"such as Complete\(\)"),
        ({"completeness": sp.completeness.Custom(lambda z: 2 + z)}, ValueError, "between 0 and 1"),
        ({"completeness": COMPLETE, "footprint": np.ones(12)}, ValueError, "completeness=1.0"),
        ({"z_range": (0.3, 0.1)}, ValueError, "z_range must rise"),
        ({"footprint": np.ones(13)}, ValueError, "13 pixels"),
        ({"footprint": np.zeros(12)}, ValueError, "no galaxy is left"),
    ],
)
def test_bad_hosts(options, error, message):
    with pytest.raises(error, match=message):
        sp.Hosts(TWO, **{"completeness": 0.5} | options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sp.Cone(0, 95, 10, 100, 0.1), "declination"),
        (lambda: sp.Cone(0, 0, 10, 100, 10), "scatter, a fraction"),
        (lambda: sp.Cone(0, 0, 10, np.nan, 0.1), "distance"),
        (lambda: sp.Counterpart(3017, 166), "z must be between"),
        (lambda: sp.Counterpart(0.01, 0, ra=10), "both ra and dec"),
        (lambda: sp.selection.DistanceBin(500, 100, 0.1), "must be below"),
        (lambda: sp.selection.Tabulated(None, [1, 2, 3], [1, 1, 0.5]), "Extend the table"),
    ],
)
def test_bad_numbers(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_constant_fraction_of_a_magnitude_limited_catalogue_is_refused(universe):
    with pytest.raises(ValueError, match=r"density falls with redshift.*MagnitudeLimit"):
        sp.Hosts(sp.simulate.survey(universe, magnitude_limit=17.5), completeness=0.3)


def test_the_own_extent_sees_through_redshift_errors(universe):
    galaxies = sp.simulate.survey(universe, redshift_error=0.02, random_seed=0)
    hosts = sp.Hosts(galaxies, completeness=0.5)
    assert galaxies["z"].max() > 0.5
    assert hosts.z_range[1] == pytest.approx(0.4, abs=0.01)
    assert whole_sky_areas(hosts)[1] == pytest.approx(1500 * np.radians(1) ** 2, rel=0.02)


LIMIT = sp.completeness.MagnitudeLimit("magnitude", 17.5, "K")


@pytest.mark.parametrize("error", [0, 0.03])
@pytest.mark.parametrize(
    ("completeness", "weight", "z_range"),
    [
        (LIMIT, None, (0, 0.4)),
        (LIMIT, sp.weights.Luminosity("magnitude", "K"), (0, 0.4)),
        (LIMIT, "stellar_mass", (0, 0.4)),
        (LIMIT, None, (0.1, 0.3)),
        (sp.completeness.MagnitudeLimit("magnitude", "median", "K"), None, (0, 0.4)),
        (sp.completeness.VolumeLimit("magnitude", 17.5, "K", z_max=0.3), None, None),
    ],
)
def test_the_catalogue_sums_to_the_volume_times_its_completeness(
    universe, error, completeness, weight, z_range
):
    """Otherwise the catalogued and the missing hosts would not add up to a uniform universe."""
    galaxies = sp.simulate.survey(
        universe, magnitude_limit=17.5, redshift_error=error, random_seed=0
    )
    hosts = sp.Hosts(galaxies, completeness=completeness, weight=weight, z_range=z_range)
    edges = np.linspace(0.1, min(hosts.z_range[1], 0.4), 6)
    found = hosts.total_moments(edges)[0, :, 0]
    z, sizes = even_rule(np.linspace(edges[0], edges[-1], 101))
    expected = (
        (sizes * ref.FIDUCIAL_VOLUME(z) * helpers.value(hosts.completeness(z)))
        .reshape(5, -1)
        .sum(axis=1)
    )
    assert_allclose(found / found.sum(), expected / expected.sum(), rtol=0.04)


@pytest.mark.parametrize("weight", [None, "stellar_mass"])
def test_the_completeness_is_the_share_of_the_weight_that_was_seen(universe, weight):
    hosts = sp.Hosts(
        sp.simulate.survey(universe, magnitude_limit=17.5), completeness=LIMIT, weight=weight
    )
    shell = np.abs(universe["z"] - 0.3) < 0.01
    seen = np.average(
        universe["magnitude"][shell] <= 17.5, weights=weight and universe[weight][shell]
    )
    assert helpers.value(hosts.completeness(0.3))[0] == pytest.approx(seen, abs=0.02)


def test_outside_the_footprint_every_host_is_missing():
    table, north = (
        scenes.galaxies(20_000, np.random.default_rng(0)),
        hp.pix2ang(8, np.arange(768), lonlat=True)[1] > 0,
    )
    events = [sp.Cone(10, -50, 50, 500, 0.1), sp.Cone(10, 50, 50, 500, 0.1)]
    masked, empty = (
        scenes.terms_at(
            scenes.dark_model(hosts, events, sp.selection.DistanceCut(1000, 0.1)), (50, 70, 90)
        )
        for hosts in (
            sp.Hosts(table, completeness=1.0, footprint=north),
            sp.Hosts(table, completeness=0),
        )
    )
    assert_allclose(masked[:, 0], empty[:, 0], atol=1e-3)
    assert np.abs(masked[:, 1] - empty[:, 1]).max() > 0.1


def test_a_column_of_weights_is_used_or_declined():
    table = scenes.galaxies(500, np.random.default_rng(0))
    table["WEIGHT_SYS"] = table["mass"]
    with pytest.raises(ValueError, match="weight='WEIGHT_SYS' to use it, or weight=1"):
        sp.Hosts(table, completeness=1.0)
    edges = np.array(scenes.Z_RANGE)
    for weight, total in ((1, 500), ("WEIGHT_SYS", table["mass"].sum() / table["mass"].max())):
        hosts = sp.Hosts(table, completeness=1.0, weight=weight)
        assert hosts.total_moments(edges)[0, 0, 0] == pytest.approx(total)
