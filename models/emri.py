"""H0 and Om0 from all the extreme mass-ratio inspirals that LISA detects, loud or quiet.

Usage: python emri.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pymc as pm

import sirenppl as sp

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
folder.mkdir(parents=True, exist_ok=True)

# A simulated year, with sparse hosts. For your own data, use sp.ErrorVolume and sp.Galaxies.
truth = sp.FlatLambdaCDM(H0=70, Om0=0.3065)
mock = sp.simulate.emris(truth, "fiducial", years=1, density=0.002, area=60, random_seed=1)

with pm.Model():
    cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 60, 86), Om0=pm.Uniform("Om0", 0.04, 0.5))
    hosts = sp.Hosts(mock.galaxies, completeness=1.0, z_range=mock.z_range)
    sp.DarkSiren(
        "emri", cosmology, hosts, mock.population, selection=mock.selection, observed=mock.events
    )
    # The simulated inspirals end at z = 4.5, and the fit is told so. That helps to measure Om0, so
    # do not accept this check for real data.
    idata = sp.sample(random_seed=1, accept="redshift edge")

idata.to_netcdf(folder / "emri.nc")
for name in ("H0", "Om0"):
    print(f"{name} = {idata.posterior[name].mean():.3f} +- {idata.posterior[name].std():.3f}")
z, mean, sd = sp.pivot_H(idata)
print(f"The expansion is best measured at z = {z:.2f}: {mean:.1f} +- {sd:.1f} km/s/Mpc")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
sp.plot.H0(idata, left)
sp.plot.expansion_rate(idata, right)
figure.savefig(folder / "emri.png", dpi=150)
print(f"Wrote emri.nc and emri.png in {folder}")
