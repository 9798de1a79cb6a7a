"""H0 from posterior samples and a galaxy catalogue, with a Gaussian process for the masses.

Usage: python dark_siren_with_masses.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pymc as pm

import sirenppl as sp

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
folder.mkdir(parents=True, exist_ok=True)

# Simulated data. For your own, use sp.read_galaxies, sp.read_events and sp.read_injections.
truth, z_range = sp.FlatLambdaCDM(H0=70, Om0=0.3065), (0, 0.6)
true_mass = sp.mass.PowerLawPeak(3.4, 5, 87, 4.8, peak_fraction=0.04, peak_mean=34, peak_width=3.6)
universe = sp.simulate.universe(truth, z_range, density=0.001, area=1000, random_seed=1)
galaxies = sp.simulate.survey(universe, magnitude_limit=18, redshift_error=0.001, random_seed=2)
events, injections, _ = sp.simulate.catalogue(
    truth,
    sp.Population(true_mass, sp.pairing.PowerLaw(1.1), z_range=z_range),
    events=50,
    samples=1000,
    detector=sp.simulate.Detector("O5", threshold=30, sky_area=100),
    hosts=universe,
    weight="luminosity",
    random_seed=3,
)

with pm.Model():
    cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 20, 140), Om0=0.3065)
    hosts = sp.Hosts(
        galaxies,
        completeness=sp.completeness.MagnitudeLimit("magnitude", 18, band="K"),
        weight=sp.weights.Luminosity("magnitude", band="K"),
    )
    m_min, delta_m = pm.Uniform("m_min", 2, 10), pm.Uniform("delta_m", 1, 10)
    population = sp.Population(
        mass=sp.mass.HSGP("mass", low=2, high=150, m_min=m_min, delta_m=delta_m),
        pairing=sp.pairing.PowerLaw(beta=pm.Normal("beta", 1, 2)),
        rate=sp.rate.PowerLaw(gamma=pm.Normal("gamma", 0, 3)),
        z_range=z_range,
    )
    sp.DarkSiren("gw", cosmology, hosts, population, selection=injections, observed=events)
    idata = sp.sample(random_seed=1)

idata.to_netcdf(folder / "dark_siren_with_masses.nc")
low, median, high = idata.posterior["H0"].quantile([0.16, 0.5, 0.84]).values
print(f"H0 = {median:.1f} +{high - median:.1f} -{median - low:.1f} km/s/Mpc (68%)")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
sp.plot.H0(idata, left)
sp.plot.mass_spectrum(idata, right)
figure.savefig(folder / "dark_siren_with_masses.png", dpi=150)
print(f"Wrote dark_siren_with_masses.nc and dark_siren_with_masses.png in {folder}")
