"""Speed and accuracy of EMRI fits. Run `python -m benchmarks.emri --help`."""

import itertools
import resource
from time import perf_counter

import numpy as np
import pandas as pd
import pymc as pm
from astropy.cosmology import FlatLambdaCDM
from scipy import stats

import sirenppl as sp
from benchmarks.studies import run
from tests import helpers
from tests import reference_hosts as ref

TRUTH = {"H0": 73.0, "Om0": 0.25, "w0": -1.0, "wa": 0.0}
PRIORS = {"LCDM": {"H0": (60, 86), "Om0": (0.04, 0.5)}, "DE": {"w0": (-3, -0.3), "wa": (-1, 1)}}


def cosmology(**changes):
    return sp.Flatw0waCDM(**TRUTH | changes)


def fit(scenario, hosts, population, selection, events, **options):
    with pm.Model():
        free = {name: pm.Uniform(name, *bounds) for name, bounds in PRIORS[scenario].items()}
        sp.DarkSiren(
            "emri", cosmology(**free), hosts, population, selection=selection, observed=events
        )
        return sp.sample(quiet=True, **options)


def hosts_of(mock):
    return sp.Hosts(mock.galaxies, completeness=1.0, z_range=mock.z_range)


def conventional_fit(scenario, mock, **options):
    """The paper's likelihood, on lists that are cut as the paper cuts them."""
    bounds = PRIORS[scenario]
    corners = [
        cosmology(**dict(zip(bounds, c, strict=True))) for c in itertools.product(*bounds.values())
    ]
    lists, population = (
        sp.simulate.host_lists(mock, corners),
        sp.Population(rate=sp.rate.PowerLaw(1)),
    )
    return fit(scenario, None, population, sp.selection.Ignored(), lists, **options)


def accuracy():
    """The range of the total's error across the posterior, for 100 events and a real one."""
    mock = sp.simulate.emris(
        cosmology(), events=100, threshold=50, density=3e-5, area=30, random_seed=0
    )
    sky, rng = (
        {k: mock.galaxies[k] for k in ("ra", "dec", "z", "sigma_z")},
        np.random.default_rng(0),
    )
    cut, footprint = sp.selection.DistanceCut(1e5, 0.1), np.ones(12)
    hosts = sp.Hosts(sky, completeness=0.01, z_range=mock.z_range, footprint=footprint)
    idata = fit("LCDM", hosts, sp.Population(z_range=(0, 4.5)), cut, mock.events, random_seed=0)
    rows = rng.choice(1000, 5)
    draws = zip(*(idata.posterior[name].values[0, rows] for name in ("H0", "Om0")), strict=True)
    curves = [ref.curves(FlatLambdaCDM(*draw)) for draw in draws]
    catalogue, detected = (
        ref.Catalogue(sky, mock.z_range, 0.01, step=0.002),
        ref.distance_cut(1e5, 0.1),
    )
    expected = [
        catalogue.terms(
            ref.Volume(e.ra, e.dec, e.distance, e.covariance), curves, detected, lambda z: z < 4.5
        )
        for e in mock.events.values()
    ]
    errors = idata.log_likelihood["emri"].values[0, rows] - np.transpose(expected)
    print(
        f"100 volumes: range {np.ptp(errors.sum(axis=1)):.4f},", f"worst {np.abs(errors).max():.4f}"
    )
    folder = helpers.REAL_DATA / "lisa/EVENT_1003"
    idata = fit(
        "LCDM",
        None,
        sp.Population(rate=sp.rate.PowerLaw(1)),
        sp.selection.Ignored(),
        sp.read_emris(folder),
        random_seed=0,
    )
    draws = zip(*(idata.posterior[name].values[0, :200] for name in ("H0", "Om0")), strict=True)
    errors = idata.log_likelihood["emri"].values[0, :200, 0] - [
        ref.conventional_list(folder, *d) for d in draws
    ]
    print(f"EVENT_1003: worst error {np.abs(errors).max():.4f}")


def full():
    """All 2,941 detections of the fiducial population."""
    began = perf_counter()
    mock = sp.simulate.emris(cosmology(), events=2941, random_seed=0)
    print(f"{len(mock.galaxies):,} galaxies, simulated in {perf_counter() - began:.0f} s")
    for scenario, names in PRIORS.items():
        began = perf_counter()
        galaxies = sp.Galaxies(mock.galaxies)
        idata = fit(
            scenario,
            hosts_of(mock._replace(galaxies=galaxies)),
            mock.population,
            mock.selection,
            mock.events,
            random_seed=0,
        )
        found = [
            f"{k} {idata.posterior[k].mean():.4f} +- {idata.posterior[k].std():.4f}" for k in names
        ]
        print(
            f"{scenario}: {perf_counter() - began:.0f} s,",
            f"of which {idata.attrs['grid_seconds']:.0f} s sampling;",
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB;",
            *found,
            f"trusted {sp.report(idata).trusted}",
            flush=True,
        )


def calibration(scenario="LCDM", realisations=40):
    """The truth's posterior quantiles for one-year missions, with truths from the priors."""
    rows = []
    for seed in range(int(realisations)):
        rng = np.random.default_rng([seed, list(PRIORS).index(scenario)])
        truth = {name: rng.uniform(*bounds) for name, bounds in PRIORS[scenario].items()}
        mock = sp.simulate.emris(
            cosmology(**truth), years=1, density=0.002, area=60, random_seed=rng
        )
        print(".", end="", flush=True)
        options = {"draws": 250, "random_seed": rng}
        fits = {
            "ours": fit(
                scenario, hosts_of(mock), mock.population, mock.selection, mock.events, **options
            ),
            "conventional": conventional_fit(scenario, mock, **options),
        }
        for (form, idata), name in itertools.product(fits.items(), truth):
            draws, events = idata.posterior[name].values, idata.log_likelihood.sizes["emri_event"]
            pull = (draws.mean() - truth[name]) / draws.std()
            rows.append(
                {
                    "form": form,
                    "name": name,
                    "rank": np.mean(draws < truth[name]),
                    "pull": pull,
                    "sd": draws.std(),
                    "events": events,
                }
            )
    for (form, name), table in pd.DataFrame(rows).groupby(["form", "name"]):
        print(
            f"{form}, {name}: KS p {stats.kstest(table['rank'], 'uniform').pvalue:.2g};",
            f"pull {table.pull.mean():.2f} +- {table.pull.sem():.2f}, rms {table.pull.std():.2f};",
            f"sd {table.sd.mean():.3g}; {table.events.mean():.0f} events",
        )


if __name__ == "__main__":
    run(accuracy, full, calibration)
