"""H0 from events whose host galaxies are known.

Usage: python bright_siren.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import pymc as pm

import sirenppl as sp

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
folder.mkdir(parents=True, exist_ok=True)

# Simulated data. For your own, use sp.read_skymaps or sp.read_events, and a dict such as
# {"GW170817": sp.Counterpart(z=0.01006, sigma_z=0.00055, ra=197.450, dec=-23.381)}.
truth = sp.FlatLambdaCDM(H0=70, Om0=0.3065)
universe = sp.simulate.universe(truth, z_range=(0, 0.15), density=0.001, random_seed=1)
mock = sp.simulate.localisations(
    truth, universe, 20, threshold=300, scatter=0.15, area=30, form="map", random_seed=2
)
counterparts = mock.counterparts(sigma_z=0.0007, random_seed=3)

with pm.Model():
    cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 20, 140), Om0=0.3065)
    sp.BrightSiren("gw", cosmology, counterparts, selection=mock.selection, observed=mock.events)
    idata = sp.sample(random_seed=1)

idata.to_netcdf(folder / "bright_siren.nc")
low, median, high = idata.posterior["H0"].quantile([0.16, 0.5, 0.84]).values
print(f"H0 = {median:.1f} +{high - median:.1f} -{median - low:.1f} km/s/Mpc (68%)")
sp.plot.H0(idata).figure.savefig(folder / "bright_siren.png", dpi=150)
print(f"Wrote bright_siren.nc and bright_siren.png in {folder}")
