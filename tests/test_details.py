"""What a result records beyond its draws, and the figures of it."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy import stats

import sirenppl as sp
from tests import helpers, reference, scenes
from tests import reference_hosts as ref

SELECTION = sp.selection.DistanceCut(scenes.THRESHOLD, 0.1)


def saved(model, folder, **options):
    sp.sample(model=model, random_seed=0, quiet=True, **options).to_netcdf(folder / "fit.nc")
    return xr.load_datatree(folder / "fit.nc")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def spectral(mock, tmp_path_factory):
    with pm.Model() as model:
        cosmology = helpers.cosmology(pm.Normal("H0", 67.9, 0.1))
        population = helpers.population(gamma=pm.Normal("gamma", 2.7, 0.01))
        sp.SpectralSiren(
            "gw", cosmology, population, selection=mock.injections, observed=mock.events
        )
    return saved(model, tmp_path_factory.mktemp("spectral"), draws=200)


@pytest.fixture(scope="module")
def scene():
    rng = np.random.default_rng(0)
    table = scenes.galaxies(20_000, rng)
    cones = scenes.observed(scenes.events("cone", table, 60, 0.1, rng, area=100))
    return table, cones, scenes.dark_model(sp.Hosts(table, completeness=0.8), cones, SELECTION)


@pytest.fixture(scope="module")
def dark(scene, tmp_path_factory):
    return saved(scene[2], tmp_path_factory.mktemp("dark"))


def test_a_result_records_what_went_in(spectral, dark, scene):
    assert spectral.attrs["pymc_version"] == pm.__version__
    inputs = spectral.inputs
    assert inputs["prior"].sel(free_variable="H0") == "Normal(67.9, 0.1)"
    assert inputs["gw_cosmology"] == "FlatLambdaCDM(H0, 0.3065)"
    assert "MadauDickinson(gamma, 2.9, 1.9)" in inputs["gw_population"].item()
    assert len(set(inputs["gw_hash"].values)) == 30
    assert "20,000 galaxies, Constant(0.8)" in dark.inputs["gw_hosts"].item()
    unseeded = sp.sample(50, model=scene[2], quiet=True, details=False)
    again = sp.sample(
        50, model=scene[2], quiet=True, random_seed=int(unseeded.attrs["random_seed"])
    )
    xr.testing.assert_equal(unseeded.posterior["H0"], again.posterior["H0"])


def test_events_have_the_redshifts_and_masses_of_their_reweighted_samples(spectral, mock):
    space, peak = reference.Space(FlatLambdaCDM(67.9, 0.3065)), helpers.PEAK
    primary = reference.power_law_peak(**peak)
    masses = reference.tapered_pairing(primary, 1.1, peak["m_min"], peak["delta_m"])
    rate, pulls = reference.madau_dickinson(2.7, 2.9, 1.9), []
    for name, table in mock.events.items():
        weights = reference.weights(table, space, masses, rate)
        z = space.redshift(table["luminosity_distance"])
        for label, values in (("z", z), ("mass_2", table["mass_2"] / (1 + z))):
            found = spectral.events[f"gw_{label}"].sel(gw_event=name).values
            pulls.append((found.mean() - np.average(values, weights=weights)) / stats.sem(found))
    assert np.abs(pulls).max() < 4
    summary = sp.event_summary(spectral)
    inside = (summary["z", "low"] < mock.truth["z"]) & (mock.truth["z"] < summary["z", "high"])
    assert inside.sum() >= 22


def test_redshifts_along_a_line_of_sight_follow_the_hosts_probabilities(scene, tmp_path):
    table, cones, _ = scene
    model = scenes.dark_model(sp.Hosts(table, completeness=1.0), cones, SELECTION)
    idata, siren = saved(model, tmp_path), model["gw"].owner.op.siren
    for event in list(cones)[:5]:
        hosts, z = siren.host_probabilities(event, idata), idata.events["gw_z"].sel(gw_event=event)
        assert abs(z.mean() - hosts["z"] @ hosts["probability"]) < 4 * z.std() / 200**0.5 + 1e-4


def test_the_line_of_sight_holds_the_cones_galaxies(scene, dark):
    table, cones, _ = scene
    own = dark.events.to_dataset().sel(gw_event="event0")
    z, catalogued, missing = (own[f"gw_{k}"].values for k in ("sight_z", "catalogued", "missing"))
    galaxies = table["z"][ref.Cone(**vars(cones["event0"])).near(table["ra"], table["dec"])]
    galaxies = galaxies[galaxies < z[-1]]
    mean = np.average(galaxies, weights=1 / (1 + galaxies))
    assert np.average(z, weights=catalogued * z) == pytest.approx(mean, rel=0.02)
    inside = (z > 0.05) & (z < 0.35)
    assert np.std(np.log(missing / ref.FIDUCIAL_VOLUME(z) * (1 + z))[inside]) < 0.03


def test_the_predictive_check_passes_the_truth_and_fails_a_wrong_model(spectral, dark, mock, scene):
    for idata, count in ((spectral, 3), (dark, 1)):
        assert (sp.predictive_check(idata)["p"] > 0.01).sum() == count
    wrong = helpers.siren_model(*mock[:2], lambda: helpers.population(alpha=0.5), initval=70)
    with wrong:
        pm.Normal("known", wrong["H0"], 0.5, observed=67.9)
        assert sp.predictive_check(sp.sample(100, quiet=True, random_seed=0))["p"].min() < 0.001
    table, cones, _ = scene
    steep = sp.Population(rate=sp.rate.PowerLaw(-40))
    with scenes.dark_model(sp.Hosts(table, completeness=0.8), cones, SELECTION, steep) as wrong:
        pm.Normal("known", wrong["H0"], 0.5, observed=70)
        assert sp.predictive_check(sp.sample(100, quiet=True, random_seed=0))["p"].max() < 0.001


def test_the_scan_holds_each_events_terms(scene, dark):
    scan = dark.events["gw_H0_scan"][::60]
    assert_allclose(scan, scenes.terms_at(scene[2], scan["gw_H0"].values), rtol=1e-4)


@pytest.mark.parametrize("plot", ["plot_trace", "plot_rank", "plot_pair"])
def test_arviz_plots_a_saved_result(spectral, plot):
    assert getattr(az, plot)(spectral).viz["figure"].item().axes


def test_figures_need_only_the_result_and_have_labels(spectral, dark):
    plot = sp.plot
    shared = plot.H0, plot.single_events, plot.expansion_rate, plot.distance_redshift
    for idata, event, own in (
        (spectral, "sim00", (plot.mass_spectrum, plot.rate)),
        (dark, "event0", (plot.completeness,)),
    ):
        for draw in (*shared, plot.predictive_check, *own):
            ax = plt.subplots()[1]
            assert draw(idata, ax) is ax
            assert ax.get_xlabel()
            assert ax.get_ylabel()
            plt.close()
        assert plot.line_of_sight(idata, event).has_data()
    assert "prior, 90%" in plot.mass_spectrum(spectral).get_legend_handles_labels()[1]
    with pytest.raises(ValueError, match="no event 'GW1', only event0"):
        plot.line_of_sight(dark, "GW1")
    with pytest.raises(ValueError, match="has no mass spectrum"):
        plot.mass_spectrum(dark)


@pytest.mark.parametrize("kind", ["cone", "map", "samples", "volume"])
def test_a_sky_map_frames_its_event_across_the_meridian(kind, scene):
    make = {"cone": scenes.cone, "map": scenes.blob}.get(kind) or getattr(scenes, kind)
    event, _ = make(359.5, 20.0, 60.0, 500.0, 0.1, np.random.default_rng(0))
    ax = sp.plot.sky_map(event, scene[0])
    east, west = ax.get_xlim()
    assert 3 < east - west < 40
    assert (359.5 - west) % 360 < east - west
    assert len(ax.collections[-1].get_offsets()) > 20
