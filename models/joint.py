"""One cosmology from spectral sirens, dark sirens, LISA's inspirals and an outside measurement.

Usage: python joint.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import pymc as pm

import sirenppl as sp

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
folder.mkdir(parents=True, exist_ok=True)

# Simulated data. No event may be in two likelihoods, so each set has names of its own.
truth = sp.FlatLambdaCDM(H0=70, Om0=0.3065)
true_mass = sp.mass.PowerLawPeak(3.4, 5, 87, 4.8, peak_fraction=0.04, peak_mean=34, peak_width=3.6)
mergers = sp.Population(true_mass, sp.pairing.PowerLaw(1.1), sp.rate.MadauDickinson(2.7, 2.9, 1.9))
events, injections, _ = sp.simulate.catalogue(truth, mergers, 100, samples=1000, random_seed=1)
universe = sp.simulate.universe(truth, z_range=(0, 0.5), area=300, random_seed=2)
near = sp.simulate.localisations(truth, universe, 30, threshold=900, area=2, random_seed=3)
lisa = sp.simulate.emris(truth, threshold=100, density=0.002, area=60, random_seed=4)

with pm.Model():
    Om0 = pm.Uniform("Om0", 0.05, 0.6)
    cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 40, 120), Om0=Om0)

    m_min, delta_m = pm.Uniform("m_min", 2, 10), pm.Uniform("delta_m", 1, 10)
    population = sp.Population(
        mass=sp.mass.HSGP("mass", low=2, high=150, m_min=m_min, delta_m=delta_m, basis=130),
        pairing=sp.pairing.PowerLaw(beta=pm.Normal("beta", 1, 2)),
        rate=sp.rate.MadauDickinson(gamma=pm.Normal("gamma", 2.7, 2), kappa=2.9, z_peak=1.9),
    )
    sp.SpectralSiren("gw", cosmology, population, selection=injections, observed=events)

    hosts, cones = sp.Hosts(universe, completeness=1.0), list(near.events.values())
    sp.DarkSiren("dark", cosmology, hosts, selection=near.selection, observed=cones)

    hosts = sp.Hosts(lisa.galaxies, completeness=1.0, z_range=lisa.z_range)
    sp.DarkSiren(
        "emri", cosmology, hosts, lisa.population, selection=lisa.selection, observed=lisa.events
    )

    pm.Normal("supernovae", Om0, 0.05, observed=0.33)
    idata = sp.sample(random_seed=1)

idata.to_netcdf(folder / "joint.nc")
print(az.summary(idata, var_names=["H0", "Om0"]))
print(az.loo(sp.join_terms(idata)))

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
sp.plot.H0(idata, left)
sp.plot.expansion_rate(idata, right)
figure.savefig(folder / "joint.png", dpi=150)
print(f"Wrote joint.nc and joint.png in {folder}")
