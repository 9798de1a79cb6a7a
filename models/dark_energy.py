"""Dark energy's equation of state from LISA's inspirals, with H0 and Om0 known.

Usage: python dark_energy.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pymc as pm

import sirenppl as sp

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
folder.mkdir(parents=True, exist_ok=True)

# Ten simulated years of the louder events, with sparse hosts.
truth = sp.FlatLambdaCDM(H0=70, Om0=0.3065)
mock = sp.simulate.emris(truth, threshold=60, density=0.002, area=60, random_seed=1)

with pm.Model():
    w0, wa = pm.Uniform("w0", -3, -0.3), pm.Uniform("wa", -1, 1)
    cosmology = sp.Flatw0waCDM(H0=70, Om0=0.3065, w0=w0, wa=wa)
    hosts = sp.Hosts(mock.galaxies, completeness=1.0, z_range=mock.z_range)
    sp.DarkSiren(
        "emri", cosmology, hosts, mock.population, selection=mock.selection, observed=mock.events
    )
    idata = sp.sample(random_seed=1)

idata.to_netcdf(folder / "dark_energy.nc")
z, mean, sd = sp.pivot_w(idata)
print(f"w = {mean:.3f} +- {sd:.3f} at its pivot, z = {z:.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
sp.plot.equation_of_state(idata, left)
sp.plot.expansion_rate(idata, right)
figure.savefig(folder / "dark_energy.png", dpi=150)
print(f"Wrote dark_energy.nc and dark_energy.png in {folder}")
