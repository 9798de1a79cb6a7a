"""Spectral sirens without knowing the mass distribution (Farah et al. 2024).

A year of O5: 1,006 equal-mass binaries from a power law and a peak, at a known merger rate.
"""

import argparse
from pathlib import Path

import pymc as pm

import sirenppl as sp

STUDIES = {
    "precision": (1, ["GP", "GP with Om0"]),
    "bias": (50, ["PowerLawPeak", "BrokenPowerLaw"]),
    "untruncated": (50, ["BrokenPowerLaw, no end"]),
    "sharp": (50, ["BrokenPowerLaw, no end, no taper"]),
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
parser.add_argument("--realisations", type=int)
parser.add_argument("--folder", type=Path, default=Path("results/gp_spectral_sirens"))
parser.add_argument("--quick", action="store_true", help="a small version, to see that it runs")
options = parser.parse_args()

H0, OM0, TAPER = 67.66, 0.3, 2.0
EVENTS, INJECTIONS = (20, 4000) if options.quick else (1006, 100_000)


def mass_model(name):
    if name.startswith("GP"):
        return sp.mass.HSGP("mass", 3, 200)
    if "no end" in name:
        slopes = pm.Uniform("alpha_1", -4, 12), pm.Uniform("alpha_2", -4, 12)
        m_min, fraction = pm.Uniform("m_min", 4, 16), pm.Uniform("break_fraction", 0, 0.3)
        return sp.mass.BrokenPowerLaw(
            *slopes, m_min, 500, 0 if "no taper" in name else TAPER, fraction
        )
    ends = {"m_min": pm.Uniform("m_min", 4, 16), "m_max": pm.Uniform("m_max", 50, 150)}
    if name == "BrokenPowerLaw":
        slopes = pm.Normal("alpha_1", 2, 3), pm.Normal("alpha_2", 2, 3)
        fraction = pm.Uniform("break_fraction", 0, 1)
        return sp.mass.BrokenPowerLaw(*slopes, **ends, delta_m=TAPER, break_fraction=fraction)
    peak = {
        "peak_fraction": pm.Uniform("peak_fraction", 0, 1),
        "peak_mean": pm.Uniform("peak_mean", 20, 50),
        "peak_width": pm.Uniform("peak_width", 1, 15),
    }
    return sp.mass.PowerLawPeak(pm.Normal("alpha", 2, 3), **ends, delta_m=TAPER, **peak)


def realisation(rng, model):
    rate = sp.rate.MadauDickinson(1.0, 3.4, 2.4)
    truth = sp.Population(sp.mass.PowerLawPeak(2.7, 10, 78, TAPER, 0.05, 30, 7), rate=rate)
    events, injections, _ = sp.simulate.catalogue(
        sp.FlatLambdaCDM(H0, OM0),
        truth,
        EVENTS,
        samples=100,
        injections=INJECTIONS,
        # The errors of the authors' own simulation, which are under half of our defaults.
        detector=sp.simulate.Detector("O5", chirp_mass_error=0.03, orientation_error=0.05),
        both_masses=False,
        random_seed=rng,
    )
    with pm.Model():
        Om0 = pm.Uniform("Om0", 0.05, 0.95) if model.endswith("Om0") else OM0
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 30, 120), Om0)
        population = sp.Population(mass_model(model), rate=rate)
        sp.SpectralSiren("gw", cosmology, population, selection=injections, observed=events)
        # Short chains give a mean and a width to about a tenth of that width.
        chains = {"thin": 2} if model.startswith("GP") else {"thin": 1, "target_accept": 0.7}
        idata = sp.sample(300, chains=2, tune=100, **chains)
    H, best = (
        idata.curves["gw_expansion_rate"].sel(gw_cosmic_z=0.9, method="nearest"),
        sp.pivot_H(idata),
    )
    return idata, {"H0": H0}, {"error_at_0.9": H.std() / H.mean(), "best_z": best.z}


if options.quick:
    STUDIES, options.studies = {"quick": (1, ["BrokenPowerLaw"])}, ["quick"]
for study in options.studies:
    count, models = STUDIES[study]
    result = sp.ensemble(
        realisation,
        options.realisations or count,
        options.folder / study,
        settings={"model": models},
    )
    fits, table = result.sel(parameter="H0"), sp.summarise(result)
    pulls = (fits["mean"] - H0) / fits["sd"]
    for label, values in {
        "H0 error": fits["sd"] / fits["mean"],
        "H(0.9) error": result["error_at_0.9"],
        "best z": result["best_z"],
        "off by 1 sd": (abs(pulls) > 1).where(pulls.notnull()),
    }.items():
        table[label] = values.mean("realisation").to_series()
    print(table.round(3).to_string())
