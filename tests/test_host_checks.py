"""Where a catalogue ends, and which of its galaxies are lost without having been cut."""

import healpy
import numpy as np
import pytest

import sirenppl as sp
from sirenppl.completeness import Complete, MagnitudeLimit, VolumeLimit
from tests import helpers

MOST_LOST = 0.05


def photometric(low, high, outliers):
    """Evenly through a Euclidean volume, with outliers that the table does not declare."""
    rng = np.random.default_rng(0)
    count = 30_000
    error = np.where(rng.random(count) < outliers, 0.06, 0.012)
    z = rng.normal(rng.uniform(low**3, high**3, count) ** (1 / 3), error)
    sky = {"ra": rng.uniform(0, 20, count), "dec": rng.uniform(0, 20, count)}
    return sky | {"z": z, "sigma_z": np.full(count, 0.012)}


@pytest.mark.parametrize("outliers", [0, 0.03, 0.2])
def test_the_redshift_prior_ends_with_the_catalogue_despite_outliers(outliers):
    galaxies = photometric(0.2, 0.45, outliers)

    def support(z_range):
        return sp.Hosts(galaxies, completeness=0.8, z_range=z_range).sample.support

    assert support((0.2, 0.45)) == pytest.approx((0.2, 0.45))
    # A range within the catalogue, and none at all: the end is found to half an error.
    assert support((0.3, 0.4)) == pytest.approx((0, 0.45), abs=0.006)
    assert support(None)[1] == pytest.approx(0.45, abs=0.006)


@pytest.fixture(scope="module")
def survey():
    universe = sp.simulate.universe(helpers.cosmology(), (0, 0.5), area=200, random_seed=0)
    seen = sp.simulate.survey(universe, magnitude_limit=15.5, redshift_error=0.03, random_seed=0)
    return dict(seen.table)


def test_the_fall_under_a_magnitude_limit_is_no_end(survey):
    hosts = sp.Hosts(survey, completeness=MagnitudeLimit("magnitude", 15.5, "K"), z_range=(0, 0.25))
    assert hosts.sample.support[1] > 0.45


@pytest.mark.parametrize(
    "options",
    [
        {"completeness": MagnitudeLimit("magnitude", 15.5, "K")},
        {"completeness": MagnitudeLimit("magnitude", 14, "K"), "z_range": (0, 0.1)},
        {"completeness": VolumeLimit("magnitude", 15.5, "K", 0.2)},
        {"completeness": MagnitudeLimit("magnitude", 15.5, sp.Schechter(-23.39, -1.09, -27, -23))},
        {"completeness": Complete(), "weight": sp.weights.Luminosity("magnitude", "K")},
    ],
)
def test_declared_cuts_are_no_loss(survey, options):
    assert sp.Hosts(survey, **options).unexpected_loss.share < MOST_LOST


def test_magnitudes_that_do_not_fit_are_a_loss(survey):
    def loss(magnitudes, **options):
        options = options or {"completeness": MagnitudeLimit("m", 15.5, "K")}
        return sp.Hosts(survey | {"m": magnitudes}, **options).unexpected_loss

    m = survey["magnitude"]
    share, cause = loss(m - 38)  # Absolute magnitudes.
    assert share > 0.9
    assert "band of the column 'm'" in cause
    blue = sp.weights.Mixture([(None, 1), (sp.weights.Luminosity("m", "bJ"), 1)])
    assert loss(m, completeness=Complete(), weight=blue).share > 0.3
    for flag in (np.nan, 99, -9999):
        share, cause = loss(np.where(np.arange(len(m)) % 4, m, flag))
        assert share == pytest.approx(0.25, abs=0.01)
        assert cause == "have no magnitude in the column 'm'"


def test_a_misplaced_footprint_is_a_loss_and_a_smaller_one_is_not():
    rng = np.random.default_rng(0)
    ra, dec = healpy.pix2ang(16, np.arange(3072), lonlat=True)
    galaxies = {"ra": rng.uniform(0, 120, 9000), "dec": np.degrees(np.arcsin(rng.random(9000)))}
    galaxies |= {"z": 0.1 * rng.random(9000) ** (1 / 3), "sigma_z": np.zeros(9000)}

    def loss(footprint):
        return sp.Hosts(galaxies, completeness=1.0, footprint=footprint).unexpected_loss

    right = (ra < 120) & (dec > 0)
    assert loss(right) == loss(right & (ra < 30)) == (0, "")
    for wrong in ((ra > 50) & (ra < 170) & (dec > 0), healpy.reorder(1.0 * right, r2n=True)):
        assert loss(wrong).share > 0.3
        assert "equatorial and in RING order" in loss(wrong).cause


def test_2mrs_fits_its_own_band_alone(real_data):
    file = real_data / "galaxies/2mrs_reconstructed.csv.gz"
    galaxies = sp.read_galaxies(file, peculiar_velocity=200, quiet=True)
    right, wrong = (
        sp.Hosts(galaxies, completeness=MagnitudeLimit("Ks_iso_mag", 11.75, band)).unexpected_loss
        for band in ("K", "bJ")
    )
    assert right.share < 0.001
    assert wrong.share > 0.85
