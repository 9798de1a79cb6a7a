"""Masses that drift with redshift. Run `python -m benchmarks.evolution --help`."""

from time import perf_counter

import numpy as np
import pymc as pm

import sirenppl as sp
from benchmarks.studies import run

H0, DRIFT = 67.9, 0.4


def two_peaks():
    def density(m):
        low, high = (
            pm.math.exp(-((pm.math.log(m / centre) / 0.15) ** 2) / 2) for centre in (9, 34)
        )
        return (low + 0.1 * high + 0.1 * (m / 9) ** -2 / (1 + (6 / m) ** 8)) / m

    return sp.mass.Custom(density, 2, 200)


def population(kind):
    """The rate's peak is free: a fixed one would measure H0 by itself."""
    rate = sp.rate.MadauDickinson(pm.Normal("gamma", 2.7, 2), 2.9, pm.Uniform("z_peak", 0.5, 8))
    if kind == "gp":
        mass = sp.mass.HSGP("mass", 2, 200, basis=40, evolves_to=3)
        return sp.Population(mass, rate=rate)
    scale = pm.LogNormal("scale", 0, 0.5)
    slope = pm.Normal("drift", 0, 0.5) if kind == "drifting" else 0.0
    return sp.Population(two_peaks(), rate=rate, mass_scale=lambda z: scale * (1 + z) ** slope)


def drift(models="static,drifting,gp"):
    """H0 from 300 mergers whose masses grow as (1 + z)**0.4."""
    rate = sp.rate.MadauDickinson(2.7, 2.9, 1.9)
    truth = sp.Population(two_peaks(), rate=rate, mass_scale=lambda z: (1 + z) ** DRIFT)
    events, injections, _ = sp.simulate.catalogue(
        sp.FlatLambdaCDM(H0, 0.3065), truth, 300, samples=500, both_masses=False, random_seed=0
    )
    for kind in models.split(","):
        began = perf_counter()
        with pm.Model():
            cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 20, 250), 0.3065)
            sp.SpectralSiren(
                "gw", cosmology, population(kind), selection=injections, observed=events
            )
            idata = sp.sample(500, random_seed=0, progressbar=False)
        draws = idata.posterior["H0"].values
        print(
            f"{kind}: H0 at 5, 50 and 95% {np.quantile(draws, [0.05, 0.5, 0.95]).round(1)};",
            f"the truth's quantile {np.mean(draws < H0):.4f}; {perf_counter() - began:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    run(drift)
