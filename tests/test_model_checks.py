"""The report fails a model that cannot have produced its events, and names the cause."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import sirenppl as sp
from tests import helpers, scenes

pytestmark = pytest.mark.filterwarnings("ignore:The fit failed")
COMPLETE = sp.completeness.Complete()


def fit(model, draws=100, **options):
    return sp.sample(draws, model=model, random_seed=0, quiet=True, details=False, **options)


def judged(model, **options):
    return sp.report(fit(model, **options))


def finding(report, name):
    return report.to_frame().loc[name, "finding"]


def stripped(injections, keep=slice(None), **scales):
    """Without the SNRs and the threshold, by which a mismatch would be refused at once."""
    names = ("mass_1", "mass_2", "luminosity_distance", "prior")
    return sp.Injections(
        {k: injections[k][keep] * scales.get(k, 1) for k in names}, injections.total
    )


def simulate(threshold, events):
    detector = sp.simulate.Detector("O4", threshold)
    options = {"samples": 150, "injections": 8000, "detector": detector, "random_seed": 1}
    return sp.simulate.catalogue(helpers.cosmology(), population(), events, **options)


def population(z_max=3, **changes):
    usual = helpers.population(**changes)
    return sp.Population(usual.mass, usual.pairing, usual.rate, (0, z_max))


@pytest.fixture(scope="module")
def usual():
    return simulate(10, 80)


@pytest.fixture(scope="module")
def sound(usual):
    return fit(helpers.siren_model(*usual[:2], population))


@pytest.fixture(scope="module")
def field():
    """Mergers in a field of 400 square degrees, and the hosts there."""
    truth = helpers.cosmology()
    galaxies = sp.simulate.universe(
        truth, (0, 0.5), 5e-4, area=400, centre=(50, -20), random_seed=0
    )
    mock = sp.simulate.localisations(
        truth, galaxies, 25, threshold=600, area=3, form="map", random_seed=1
    )
    return galaxies, mock


def test_a_sound_fit_is_trusted_and_says_which_masses_it_fixed(sound):
    report = sp.report(sound)
    assert report.trusted
    assert "m_min, m_max, peak_mean" in finding(report, "fixed masses")


def test_another_threshold(usual):
    loud = simulate(20, 1)
    with pytest.raises(ValueError, match="SNR above 10, but the injections with SNR above 20"):
        helpers.siren_model(usual.events, loud.injections)
    report = judged(
        helpers.siren_model(
            sp.Events(dict(simulate(20, 80).events)), stripped(usual.injections), population
        )
    )
    assert report.failures[0] == "distances"
    assert "stricter" in report.to_frame().loc["distances", "remedy"]


def test_a_wrong_mass_model_fails_unless_it_is_accepted(usual, tmp_path):
    model = helpers.siren_model(*usual[:2], lambda: population(alpha=0, peak_fraction=0))
    failures = judged(model).failures
    assert "masses" in failures
    fit(model, accept=failures).to_netcdf(tmp_path / "fit.nc")
    report = sp.report(xr.load_datatree(tmp_path / "fit.nc"))
    assert report.trusted
    assert report.accepted == failures
    assert "apart from what you accepted" in repr(report)
    for name in ("mases", "convergence"):
        with pytest.raises(ValueError, match=name):
            fit(model, accept=name)


def test_injections_that_end_before_the_events(usual):
    distance = usual.injections["luminosity_distance"]
    with pytest.raises(ValueError, match=r"injections end at .* in Mpc"):
        helpers.siren_model(usual.events, stripped(usual.injections, luminosity_distance=0.01))
    farthest = max(np.median(event["luminosity_distance"]) for event in usual.events.values())
    short = stripped(usual.injections, distance < 0.8 * farthest)
    assert (
        judged(helpers.siren_model(usual.events, short, population)).failures[0]
        == "injection reach"
    )


def test_a_short_redshift_range(usual):
    z_max = np.quantile(usual.truth["z"], 0.9)
    report = judged(helpers.siren_model(*usual[:2], lambda: population(z_max)))
    assert report.failures[0] == "redshift edge"
    assert "the end of z_range" in finding(report, "redshift edge")


def test_a_feature_finer_than_the_tables(usual):
    def spiked():
        def density(m):
            return m**-3 + 1e-2 * pm.math.exp(-(((m - 31) / 0.01) ** 2))

        return sp.Population(sp.mass.Custom(density, 4, 100))

    assert "table resolution" in judged(helpers.siren_model(*usual[:2], spiked)).failures


def test_events_chosen_by_direction_need_the_footprint(field):
    galaxies, mock = field
    hosts = sp.Hosts(galaxies, completeness=1.0)
    assert judged(scenes.dark_model(hosts, mock.events, mock.selection)).trusted
    whole_sky = sp.selection.Tabulated(None, mock.selection.distance, mock.selection.table)
    report = judged(scenes.dark_model(hosts, mock.events, whole_sky))
    assert report.failures[0] == "directions"
    assert "100% of the events" in finding(report, "directions")


def test_events_from_one_part_of_a_survey_of_the_whole_sky():
    rng = np.random.default_rng(0)
    table = scenes.galaxies(5000, rng)
    strip = {name: values[np.abs(table["dec"]) < 10] for name, values in table.items()}
    events = scenes.observed(scenes.events("volume", strip, 40, 0.1, rng, area=10))
    model = scenes.dark_model(
        sp.Hosts(table, completeness=0.5), events, sp.selection.GivenDistance()
    )
    assert "directions" in judged(model).failures


def test_a_complete_catalogue_that_ends_or_thins_out(field):
    galaxies, mock = field
    for keep, words in (
        (galaxies["z"] < 0.13, "end of the complete"),
        (galaxies["magnitude"] < 14.5, "near half"),
    ):
        hosts = sp.Hosts({k: v[keep] for k, v in galaxies.table.items()}, completeness=COMPLETE)
        wide = [sp.Cone(50, -20, 400, event.distance()[0], 0.15) for event in mock.events.values()]
        report = judged(scenes.dark_model(hosts, wide, sp.selection.DistanceCut(650, 0.15)))
        assert "redshift edge" in report.failures
        assert "complete" in finding(report, "redshift edge")
        assert words == "end of the complete" or words in finding(report, "redshift edge")


def test_one_event_beyond_the_horizon_is_named(field):
    galaxies, mock = field
    far = scenes.blob(50, -20, 100, 3000, 0.1, np.random.default_rng(0))[0]
    model = scenes.dark_model(
        sp.Hosts(galaxies, completeness=0), mock.events | {"far": far}, mock.selection
    )
    report = judged(model)
    assert "distances" in report.failures
    assert "detected far" in finding(report, "distances")


def test_magnitudes_of_another_band(field):
    galaxies, mock = field
    limit = sp.completeness.MagnitudeLimit("magnitude", 16, "bJ")
    report = judged(
        scenes.dark_model(sp.Hosts(galaxies, completeness=limit), mock.events, mock.selection)
    )
    assert "lost galaxies" in report.failures


def test_a_precision_that_maps_cannot_support():
    rng = np.random.default_rng(0)
    table = scenes.galaxies(3000, rng)
    events = scenes.observed(scenes.events("cone", table, 30, 0.03, rng, area=0.1))
    cones = {name: sp.Cone(e.ra, e.dec, 2, e.distance, e.scatter) for name, e in events.items()}
    model = scenes.dark_model(
        sp.Hosts(table, completeness=0.9), cones, sp.selection.GivenDistance()
    )
    assert judged(model).failures == ["mass prior"]


def test_too_few_draws_are_not_trusted(usual):
    assert (
        "draws" in judged(helpers.siren_model(*usual[:2], population), draws=1, chains=1).failures
    )


def test_no_check_vanishes_or_passes_without_its_numbers(sound):
    names = list(sp.report(sound).to_frame().index)
    lacking = sound.copy()
    lacking["diagnostics"] = (
        sound["diagnostics"].to_dataset().drop_vars(list(sound["diagnostics"].data_vars))
    )
    report = sp.report(lacking)
    assert list(report.to_frame().index) == names
    assert report.unchecked == [name for name in names if name != "draws"]
    assert not report.trusted
    undefined = sound.copy(deep=True)
    undefined["diagnostics"]["gw_distance_p"] = np.nan
    assert sp.report(undefined).unchecked == ["distances"]
