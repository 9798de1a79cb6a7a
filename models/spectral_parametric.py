"""H0 from a spectral siren with the Power Law + Peak mass distribution.

Usage: python spectral_parametric.py EVENTS INJECTIONS [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pymc as pm

import sirenppl as sp

if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
events, injections = sp.read_events(sys.argv[1]), sp.read_injections(sys.argv[2])
folder = Path(sys.argv[3] if len(sys.argv) > 3 else "results")
folder.mkdir(parents=True, exist_ok=True)

with pm.Model():
    cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 20, 140), Om0=0.3065)
    m_min, delta_m = pm.Uniform("m_min", 2, 10), pm.Uniform("delta_m", 1, 10)
    mass = sp.mass.PowerLawPeak(
        alpha=pm.Uniform("alpha", 1.5, 12),
        m_min=m_min,
        m_max=pm.Uniform("m_max", 50, 200),
        delta_m=delta_m,
        peak_fraction=pm.Uniform("peak_fraction", 0, 1),
        peak_mean=pm.Uniform("peak_mean", 20, 50),
        peak_width=pm.Uniform("peak_width", 0.4, 10),
    )
    population = sp.Population(
        mass=mass,
        pairing=sp.pairing.PowerLaw(beta=pm.Normal("beta", 1, 2)),
        rate=sp.rate.MadauDickinson(gamma=pm.Normal("gamma", 2.7, 2), kappa=2.9, z_peak=1.9),
    )
    sp.SpectralSiren("gw", cosmology, population, selection=injections, observed=events)
    idata = sp.sample(random_seed=1)

idata.to_netcdf(folder / "spectral_parametric.nc")
low, median, high = idata.posterior["H0"].quantile([0.16, 0.5, 0.84]).values
print(f"H0 = {median:.1f} +{high - median:.1f} -{median - low:.1f} km/s/Mpc (68%)")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
sp.plot.H0(idata, left)
sp.plot.mass_spectrum(idata, right)
figure.savefig(folder / "spectral_parametric.png", dpi=150)
print(f"Wrote spectral_parametric.nc and spectral_parametric.png in {folder}")
