"""H0 from sky maps and a magnitude-limited galaxy catalogue.

Usage: python dark_siren.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pymc as pm

import sirenppl as sp

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
folder.mkdir(parents=True, exist_ok=True)

# Simulated data. For your own, use sp.read_galaxies, sp.read_skymaps and sp.selection.
truth = sp.FlatLambdaCDM(H0=70, Om0=0.3065)
universe = sp.simulate.universe(truth, z_range=(0, 0.5), area=1000, random_seed=1)
galaxies = sp.simulate.survey(universe, magnitude_limit=17, redshift_error=0.001, random_seed=2)
maps, selection, _ = sp.simulate.localisations(
    truth, universe, 100, threshold=1000, area=2, form="map", weight="luminosity", random_seed=3
)

with pm.Model():
    cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 20, 140), Om0=0.3065)
    hosts = sp.Hosts(
        galaxies,
        completeness=sp.completeness.MagnitudeLimit("magnitude", 17, band="K"),
        weight=sp.weights.Luminosity("magnitude", band="K"),
    )
    siren = sp.DarkSiren("gw", cosmology, hosts, selection=selection, observed=maps)
    idata = sp.sample(random_seed=1)

idata.to_netcdf(folder / "dark_siren.nc")
low, median, high = idata.posterior["H0"].quantile([0.16, 0.5, 0.84]).values
print(f"H0 = {median:.1f} +{high - median:.1f} -{median - low:.1f} km/s/Mpc (68%)")
print("The likeliest hosts of the first event:")
print(siren.host_probabilities("sim000", idata)[["ra", "dec", "z", "probability"]].head(3))

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
sp.plot.H0(idata, left)
sp.plot.completeness(idata, right)
figure.savefig(folder / "dark_siren.png", dpi=150)
print(f"Wrote dark_siren.nc and dark_siren.png in {folder}")
