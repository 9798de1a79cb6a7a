"""Which mass model do the data prefer, and does H0 depend on it?

Usage: python compare_mass_models.py [DATA_FOLDER] [OUTPUT_FOLDER] [--quick]

DATA_FOLDER holds events.h5 and injections.h5. By default it is `gwtc3` in the folder that
SIRENPPL_DATA names, or else the bundled simulation. --quick only shows that the script runs.
"""

# %%
import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pymc as pm

import sirenppl as sp

is_quick, paths = "--quick" in sys.argv, [Path(a) for a in sys.argv[1:] if a != "--quick"]
real = Path(os.environ.get("SIRENPPL_DATA", ".")) / "gwtc3"
data = paths[0] if paths else real if real.is_dir() else Path(__file__).parents[1] / "data"
folder = paths[1] if len(paths) > 1 else Path("results")
folder.mkdir(parents=True, exist_ok=True)
events, injections = sp.read_events(data / "events.h5"), sp.read_injections(data / "injections.h5")

# %% The models share their taper, pairing and rate, so only the shape differs.
SLOPE = {"alpha": (1.5, 12), "m_max": (50, 200)}
PRIORS = {
    "PowerLawPeak": SLOPE
    | {"peak_fraction": (0, 1), "peak_mean": (20, 50), "peak_width": (0.4, 10)},
    "MultiPeak": SLOPE
    | {"peak_fraction": (0, 1), "low_fraction": (0, 1), "low_mean": (7, 18)}
    | {"low_width": (0.4, 5), "high_mean": (20, 50), "high_width": (0.4, 10)},
    "BrokenPowerLaw": {"alpha_1": (-4, 12), "alpha_2": (-4, 12), "m_max": (50, 200)}
    | {"break_fraction": (0, 1)},
}


def mass_model(name):
    taper = {"m_min": pm.Uniform("m_min", 2, 10), "delta_m": pm.Uniform("delta_m", 1, 10)}
    if name == "GP":
        return sp.mass.HSGP("mass", low=2, high=150, **taper)
    free = {label: pm.Uniform(label, *ends) for label, ends in PRIORS[name].items()}
    return getattr(sp.mass, name)(**free, **taper)


# %%
results, options = {}, {"draws": 100, "tune": 50, "thin": 1} if is_quick else {}
events = events.select(list(events)[:15]) if is_quick else events
for name in ["GP", "PowerLawPeak"] if is_quick else ["GP", *PRIORS]:
    with pm.Model():
        cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 20, 140), Om0=0.3065)
        population = sp.Population(
            mass=mass_model(name),
            pairing=sp.pairing.PowerLaw(beta=pm.Normal("beta", 1, 2)),
            rate=sp.rate.MadauDickinson(gamma=pm.Normal("gamma", 2.7, 2), kappa=2.9, z_peak=1.9),
        )
        sp.SpectralSiren("gw", cosmology, population, selection=injections, observed=events)
        results[name] = sp.sample(random_seed=1, **options)
    results[name].to_netcdf(folder / f"{name}.nc")

# %%
table = sp.compare(results)
for label, level in (("H0 16%", 0.16), ("H0", 0.5), ("H0 84%", 0.84)):
    table[label] = {k: round(v.posterior["H0"].quantile(level).item()) for k, v in results.items()}
print(table.to_string())

figure, rows = plt.subplots(len(results), 3, figsize=(10, 2.8 * len(results)), layout="constrained")
for (name, idata), (left, middle, right) in zip(results.items(), rows, strict=True):
    sp.plot.mass_spectrum(idata, left).text(0.97, 0.9, name, ha="right", transform=left.transAxes)
    sp.plot.predictive_check(idata, middle, quantity="mass_1")
    sp.plot.H0(idata, right)
figure.savefig(folder / "compare_mass_models.png", dpi=130)
