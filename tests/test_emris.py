"""Error volumes, lists of hosts, and the EMRI simulator."""

import astropy.units as u
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from astropy.coordinates import SkyCoord
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy import integrate, stats

import sirenppl as sp
from tests import helpers, scenes
from tests import reference_hosts as ref
from tests.scenes import Z_RANGE, dark_model, terms_at

TRUTH = sp.FlatLambdaCDM(73, 0.25)
SNR_CUT = sp.selection.SnrCut(20, median=25, spread=0.5, slope=0.8)
H0S = (60, 70, 85)


def snr_density(snr, d):
    true = np.linspace(snr - 7, snr + 7, 71)
    density = stats.lognorm.pdf(true, 0.5, scale=25 * (np.asarray(d)[..., None] / 1000) ** -0.8)
    return np.trapezoid(density * ref.normal(snr, true, 1), true)


def snr_detected(z, d):
    noise = np.linspace(-7, 7, 71)
    above = stats.lognorm.sf(20 - noise, 0.5, scale=25 * (np.asarray(d)[..., None] / 1000) ** -0.8)
    return np.trapezoid(above * ref.normal(noise, 0, 1), noise)


@pytest.mark.parametrize("snr", [None, 31.0])
def test_the_snr_enters_the_evidence(snr):
    rng = np.random.default_rng(0)
    table = scenes.galaxies(20_000, rng)
    ours, theirs = scenes.volume(0.2, 40, 100, 900, 0.1, rng)
    ours.snr = snr
    theirs.gain = (lambda d: snr_density(snr, d)) if snr else (lambda d: snr_detected(None, d))
    model = dark_model(sp.Hosts(table, completeness=0.7, z_range=Z_RANGE), [ours], SNR_CUT)
    expected = scenes.reference_terms(
        ref.Catalogue(table, Z_RANGE, 0.7), [(ours, theirs)], H0S, snr_detected
    )
    assert_allclose(terms_at(model, H0S), expected, atol=0.003)


@pytest.mark.parametrize("dec", [89.5, -90])
def test_a_dense_volume_on_a_pole(dec):
    rng = np.random.default_rng(0)
    table = scenes.galaxies(150_000, rng)
    pair = scenes.volume(30, dec, 300, 900, 0.03, rng)
    hosts, cut = (
        sp.Hosts(table, completeness=sp.completeness.Complete()),
        sp.selection.DistanceCut(1000, 0.1),
    )
    expected = scenes.reference_terms(
        ref.Catalogue(table, Z_RANGE), [pair], H0S, ref.distance_cut(1000, 0.1)
    )
    assert_allclose(terms_at(dark_model(hosts, [pair[0]], cut), H0S), expected, atol=0.003)


@pytest.mark.parametrize(
    ("frame", "astropy_frame"), [("equatorial", "icrs"), ("ecliptic", "barycentricmeanecliptic")]
)
def test_a_fisher_covariance_describes_the_same_cloud(frame, astropy_frame):
    widths, correlation = (
        np.array([50, 1e-3, 3e-3]),
        [[1, 0.5, -0.2], [0.5, 1, 0.4], [-0.2, 0.4, 1]],
    )
    covariance, mean = correlation * np.outer(widths, widths), [2000, -0.73, 3.87]
    volume = sp.ErrorVolume.from_fisher(*mean, covariance, frame=frame)
    distance, cos_theta, phi = (
        np.random.default_rng(0).multivariate_normal(mean, covariance, 200_000).T
    )
    points = SkyCoord(phi * u.rad, np.arcsin(cos_theta) * u.rad, frame=astropy_frame).icrs
    offsets = [
        (points.ra.deg - volume.ra) * np.cos(np.radians(volume.dec)),
        points.dec.deg - volume.dec,
    ]
    scale = np.sqrt(np.diag(volume.covariance))
    assert_allclose(np.mean(offsets, axis=1) / scale[1:], 0, atol=0.01)
    assert_allclose(
        (np.cov([distance, *offsets]) - volume.covariance) / np.outer(scale, scale), 0, atol=0.01
    )


def test_a_counterpart_conditions_a_volume():
    ours, theirs = scenes.volume(10, 10, 10, 900, 0.03, np.random.default_rng(0))
    ra, dec, z = ours.ra + 1, ours.dec, 0.19
    with pm.Model() as model:
        cosmology, hosts = (
            helpers.cosmology(pm.Uniform("H0", 20, 140)),
            {"GW": sp.Counterpart(z, 0, ra, dec)},
        )
        sp.BrightSiren(
            "gw", cosmology, hosts, selection=sp.selection.Ignored(), observed={"GW": ours}
        )
    H0s = np.array([66, 70, 74])
    expected = np.log(theirs.at([ra], [dec], scenes.TRUTH[0](z) * 70 / H0s[None], z))[0]
    assert np.ptp(terms_at(model, H0s)[:, 0] - expected) < 0.003


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        ([[1e4, 200, 0], [200, 1, 0], [0, 0, 1]], "not positive definite"),
        (np.diag([1e4, 0, 1]), "not positive definite"),
        ([[1e4, 20, 0], [0, 1, 0], [0, 0, 1]], "not symmetric"),
        (np.eye(2), "3 x 3"),
        (np.diag([1e-4, 1, 1]), "begins with Mpc"),
    ],
)
def test_bad_covariances(covariance, message):
    with pytest.raises(ValueError, match=message):
        sp.ErrorVolume(0, 0, 2000, covariance)


def write_event(folder, change=lambda event, hosts: None):
    """In cosmolisa's layout, with NaN in every column that must not be used."""
    rng, event, hosts = (
        np.random.default_rng(0),
        np.full((1, 19), np.nan),
        np.full((30, 15), np.nan),
    )
    event[0, [1, 2, 8, 9, 16]] = 2114.9, 0.018, 0.29, 0.56, 75.6
    hosts[:, 0], hosts[:, 2], hosts[:, 4] = (
        2114.9,
        rng.uniform(0.29, 0.56, 30),
        rng.dirichlet(np.ones(30)),
    )
    hosts = hosts if (changed := change(event, hosts)) is None else changed
    (folder := folder / "EVENT_1007").mkdir()
    np.savetxt(folder / "ID.dat", event)
    np.savetxt(folder / "ERRORBOX.dat", hosts)
    return folder


def list_model(events, selection, gamma=1, H0=(60, 86)):
    with pm.Model() as model:
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", *H0), pm.Uniform("Om0", 0.04, 0.5))
        population = sp.Population(rate=sp.rate.PowerLaw(gamma))
        sp.DarkSiren("gw", cosmology, None, population, selection=selection, observed=events)
    return model


def conventional_errors(folder):
    terms = helpers.terms_function(list_model(sp.read_emris(folder), sp.selection.Ignored()))
    for H0, Om0 in np.random.default_rng(0).uniform([60, 0.04], [86, 0.5], (30, 2)):
        yield terms(H0=H0, Om0=Om0)[0] - ref.conventional_list(folder, H0, Om0)


def test_the_conventional_form_of_a_list(tmp_path):
    assert_allclose(list(conventional_errors(write_event(tmp_path))), 0, atol=0.003)
    assert list(sp.read_emris(tmp_path)) == ["EVENT_1007"]


def test_the_conventional_form_of_a_real_event(real_data):
    (event,) = sp.read_emris(real_data / "lisa").values()
    assert (len(event.z), event.distance, event.snr) == (76, 2114.9, 75.5623)
    # Some of these cosmologies put every host many standard deviations away.
    assert_allclose(list(conventional_errors(real_data / "lisa/EVENT_1003")), 0, atol=0.05)


def test_a_list_with_a_selection_stands_for_a_uniform_box(tmp_path):
    folder = write_event(tmp_path)
    terms = helpers.terms_function(list_model(sp.read_emris(folder), SNR_CUT, gamma=2))
    wide, everywhere = np.linspace(0.2, 0.7, 3000), np.geomspace(1e-4, 10, 3000)
    for H0, Om0 in ((62, 0.1), (73, 0.25), (84, 0.45)):
        distance, volume = ref.curves(FlatLambdaCDM(H0, Om0))
        z, likelihood, kernels, weights = ref.list_integrand(folder, H0, Om0)
        hosts = np.loadtxt(folder / "ERRORBOX.dat")[:, 2]
        norms = np.trapezoid(
            ref.normal(wide, hosts[:, None], 0.0023 * (1 + hosts[:, None]))
            * ref.FIDUCIAL_VOLUME(wide),
            wide,
        )
        density = (
            (kernels @ (weights / norms)) * ref.FIDUCIAL_VOLUME(z) * np.trapezoid(volume(z), z)
        )
        evidence = np.trapezoid(likelihood * snr_density(75.6, distance(z)) * density * (1 + z), z)
        beta = integrate.trapezoid(
            snr_detected(None, distance(everywhere)) * volume(everywhere) * (1 + everywhere),
            everywhere,
        )
        assert terms(H0=H0, Om0=Om0)[0] == pytest.approx(np.log(evidence / beta), abs=0.003)


def test_priors_wider_than_the_box_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"wider than the boxes.*EVENT_1007"):
        list_model(sp.read_emris(write_event(tmp_path)), SNR_CUT, H0=(20, 140))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda event, hosts: hosts[:0], "ERRORBOX.dat: the list of hosts is empty"),
        (lambda event, hosts: hosts[:20], "ERRORBOX.dat: the weights .* are rows missing"),
        (lambda event, hosts: hosts[:, :9], "ERRORBOX.dat: expected 14 or 15"),
        (lambda event, hosts: event.put(1, 2.1), "ERRORBOX.dat: column 1 is not the distance"),
        (lambda event, hosts: event.put(2, 1.8), "EVENT_1007: The distance's fractional error"),
    ],
)
def test_bad_event_folders(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        sp.read_emris(write_event(tmp_path, change))


def test_lists_and_catalogues_do_not_mix(tmp_path):
    lists, hosts = (
        sp.read_emris(write_event(tmp_path)),
        sp.Hosts(scenes.galaxies(99, np.random.default_rng(0)), completeness=0.5),
    )
    for arguments in ((hosts, lists), (None, [sp.Cone(0, 0, 1, 100, 0.1)])):
        with pytest.raises(TypeError, match="Lists of hosts take hosts=None"):
            dark_model(*arguments, SNR_CUT)


@pytest.fixture(scope="module")
def mission():
    return sp.simulate.emris(TRUTH, events=2941, density=1e-4, area=100, random_seed=0)


def test_the_simulated_errors_are_as_stated(mission):
    pulls = []
    for row, event in enumerate(mission.events.values()):
        ra, dec, z, d = (
            mission.truth[name][row] for name in ("ra", "dec", "z", "luminosity_distance")
        )
        residual = [d - event.distance, (ra - event.ra) * np.cos(np.radians(dec)), dec - event.dec]
        covariance = event.covariance + np.diag([(ref.lensing(z) * d) ** 2, 0, 0])
        pulls.append(np.linalg.solve(np.linalg.cholesky(covariance), residual))
    assert_allclose(np.cov(np.transpose(pulls)), np.eye(3), atol=0.08)
    assert stats.binomtest(np.sum(mission.truth["snr"] > 100), 2941, 32 / 2941).pvalue > 1e-3
    assert ((mission.truth["host"] < 0) == (mission.truth["z"] > 1)).all()


@pytest.mark.parametrize(
    ("population", "loud"), [("pessimistic", 6), ("fiducial", 32), ("optimistic", 72)]
)
def test_the_number_of_loud_events(population, loud):
    options = {"threshold": 100, "years": 300, "density": 1e-5, "random_seed": 0}
    count = len(sp.simulate.emris(TRUTH, population, **options).events)
    assert abs(count - 30 * loud) < 4 * np.sqrt(30 * loud)


def test_the_population_resembles_the_published_one(mission, real_data):
    table = pd.read_csv(real_data / "lisa/babak2017_M1_EMRICAT101.dat", sep=r"\s+").query(
        "SNR_tot > 20"
    )
    assert (
        stats.ks_2samp(np.exp(table["logmu"]) / 4.925491e-5 - 1, mission.truth["z"]).pvalue > 0.01
    )
    assert stats.ks_2samp(table["SNR_tot"], mission.truth["snr"]).pvalue > 0.01


def test_quiet_events_are_unbiased(mission):
    events = dict(list(mission.events.items())[:800])
    hosts = sp.Hosts(mission.galaxies, completeness=1.0, z_range=mission.z_range)

    def declare(cosmology):
        sp.DarkSiren(
            "gw", cosmology, hosts, mission.population, selection=mission.selection, observed=events
        )

    assert scenes.assert_unbiased(declare, 73, 0.25) < 0.005
