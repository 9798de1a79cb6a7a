"""Posterior quantiles of truths drawn from the prior. Run `python -m benchmarks.calibration -h`."""

import argparse
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import sirenppl as sp

OM0, PRIOR = 0.3065, (40, 100)
# Ranks need fewer effective draws than the report asks for.
SHORT = {"draws": 400, "chains": 2, "tune": 100, "thin": 1}


def cosmology(H0=None):
    return sp.FlatLambdaCDM(H0 or pm.Uniform("H0", *PRIOR), OM0)


def nearby(rng, depth, density, area=41_253):
    """A true H0, a new universe, and its mergers."""
    H0, field = rng.uniform(*PRIOR), sp.simulate.DensityField(cells=64, random_seed=rng)
    universe = sp.simulate.universe(
        cosmology(H0), (0, depth), density, area=area, field=field, random_seed=rng
    )
    return H0, universe, sp.Population(z_range=(0, depth))


def cones(rng, selection="modelled"):
    """30 cones of 2 square degrees, and photometric redshifts."""
    H0, universe, mergers = nearby(rng, 0.4, 0.001, area=100)
    mock = sp.simulate.localisations(
        cosmology(H0), universe, 30, threshold=800, area=2, population=mergers, random_seed=rng
    )
    seen = sp.simulate.survey(universe, redshift_error=0.003, random_seed=rng)
    hosts = sp.Hosts(seen, completeness=sp.completeness.Complete(), z_range=mergers.z_range)
    found = mock.selection if selection == "modelled" else sp.selection.Ignored()
    with pm.Model():
        sp.DarkSiren("gw", cosmology(), hosts, mergers, selection=found, observed=mock.events)
        return sp.sample(250), {"H0": H0}


def maps(rng):
    """30 maps of 10 square degrees, and a catalogue of the whole sky down to K = 14.5."""
    H0, universe, mergers = nearby(rng, 0.2, 2e-4)
    mock = sp.simulate.localisations(
        cosmology(H0),
        universe,
        30,
        threshold=400,
        form="map",
        weight="luminosity",
        population=mergers,
        random_seed=rng,
    )
    hosts = sp.Hosts(
        sp.simulate.survey(universe, magnitude_limit=14.5, redshift_error=0.001, random_seed=rng),
        completeness=sp.completeness.MagnitudeLimit("magnitude", 14.5, "K"),
        weight=sp.weights.Luminosity("magnitude", "K"),
        footprint=np.ones(12),
    )
    with pm.Model():
        sp.DarkSiren(
            "gw", cosmology(), hosts, mergers, selection=mock.selection, observed=mock.events
        )
        return sp.sample(250), {"H0": H0}


def bright(rng):
    """20 counterparts, with errors of 20% on the distance and 0.002 on the redshift."""
    H0, universe, mergers = nearby(rng, 0.3, 0.002, area=200)
    mock = sp.simulate.localisations(
        cosmology(H0), universe, 20, threshold=500, scatter=0.2, population=mergers, random_seed=rng
    )
    hosts = mock.counterparts(0.002, rng)
    with pm.Model():
        sp.BrightSiren(
            "gw", cosmology(), hosts, mergers, selection=mock.selection, observed=mock.events
        )
        return sp.sample(250), {"H0": H0}


def spectral(rng, true_mass, mass, truth):
    H0, gamma = rng.uniform(*PRIOR), rng.normal(2.7, 1)

    def population(mass, gamma):
        return sp.Population(mass, rate=sp.rate.MadauDickinson(gamma, 2.9, 1.9), z_range=(0, 4))

    events, injections, _ = sp.simulate.catalogue(
        cosmology(H0),
        population(true_mass, gamma),
        60,
        samples=200,
        injections=5000,
        both_masses=False,
        random_seed=rng,
    )
    with pm.Model():
        free = population(mass(), pm.Normal("gamma", 2.7, 1))
        sp.SpectralSiren("gw", cosmology(), free, selection=injections, observed=events)
        return sp.sample(**SHORT), truth | {"H0": H0, "gamma": gamma}


def parametric(rng):
    """60 events from Power Law + Peak, with four of its parameters and the rate's slope free."""
    priors = {"alpha": (2, 4), "peak_fraction": (0.02, 0.2), "peak_mean": (28, 40)}
    priors |= {"peak_width": (2, 6)}
    fixed = {"m_min": 5, "m_max": 90, "delta_m": 5}
    truth = {name: rng.uniform(*ends) for name, ends in priors.items()}

    def mass():
        return sp.mass.PowerLawPeak(**fixed, **{k: pm.Uniform(k, *v) for k, v in priors.items()})

    return spectral(rng, sp.mass.PowerLawPeak(**fixed, **truth), mass, truth)


def gp(rng):
    """60 events from a mass spectrum that is drawn from the GP's prior."""

    def mass():
        shape = {"slope": pm.Normal.dist(2.5, 0.5), "amplitude": pm.LogNormal.dist(0, 0.3)}
        length_scale = pm.LogNormal.dist(np.log(0.5), 0.25)
        return sp.mass.HSGP("mass", 5, 100, length_scale=length_scale, **shape)

    nodes = np.geomspace(5.0001, 99.999, 1000)
    with pm.Model():
        density = pm.draw(mass().pdf(nodes), random_seed=rng, mode="FAST_COMPILE")
    true_mass = sp.mass.Custom(lambda m: pt.interp(m, nodes, density), 5, 100)
    return spectral(rng, true_mass, mass, {})


STUDIES = {
    "cones": (cones, 500, None),
    "cones_without_selection": (cones, 100, {"selection": ["ignored"]}),
    "maps": (maps, 200, None),
    "bright": (bright, 500, None),
    "parametric": (parametric, 100, None),
    "gp": (gp, 50, None),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--realisations", type=int)
    parser.add_argument("--folder", type=Path, default=Path("results/calibration"))
    given = parser.parse_args()
    for name in given.studies:
        function, count, settings = STUDIES[name]
        count, folder = given.realisations or count, given.folder / name
        result = sp.ensemble(function, count, folder, settings=settings)
        print(name, sp.summarise(result).to_string(float_format="{:.3g}".format), sep="\n")
        sp.plot.pp(result).figure.savefig(given.folder / f"{name}.png", dpi=150)
