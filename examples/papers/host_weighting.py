"""Host weightings and incomplete catalogues for dark sirens: table 1 of Alfradique et al. 2025.

Each realisation has 100 sky maps in one universe. These rows are our own:
corrected  the magnitude limit is declared
sharp      nearer events are louder, so their errors shrink in step with their distance
partial    the volume-limited catalogue is declared to hold only its share of the hosts
own hosts  mergers happen only in the volume-limited catalogue's galaxies
"""

import argparse
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm

import sirenppl as sp

# The cut on the measured distance, the 90% area, the universe's depth, and the catalogued shares
# within that distance that the paper's four magnitude limits give.
RUNS = {
    "O4": (1600, 5.0, 0.8, {22: 0.98, 21: 0.86, 20: 0.56, 19: 0.24}),
    "O5": (2500, 1.0, 1.1, {22: 0.89, 21: 0.63, 20: 0.29, 19: 0.10}),
}
# The true weight, and the assumed one.
WEIGHTINGS = {
    "mass": ("stellar_mass", "stellar_mass"),
    "sharp equal": (None, None),
    "sharp mass": ("stellar_mass", "stellar_mass"),
    "mass as equal": ("stellar_mass", None),
    "mass as SFR": ("stellar_mass", "sfr"),
    "equal as mass": (None, "stellar_mass"),
}
LIMITS = [f"{k} {m}" for k in ("magnitude", "volume", "corrected") for m in (22, 21, 20, 19)]
LIMITS += ["partial 19", "own hosts 19"]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", nargs="?", choices=RUNS, default="O4")
parser.add_argument("--rows", nargs="+", default=["equal", "wide maps", *WEIGHTINGS, *LIMITS])
parser.add_argument("--realisations", type=int, default=30)
parser.add_argument("--universe", type=int, default=0, help="its seed")
parser.add_argument("--folder", type=Path, default=Path("results/host_weighting"))
parser.add_argument("--quick", action="store_true", help="a small version, to see that it runs")
options = parser.parse_args()

TRUTH, (THRESHOLD, AREA, DEPTH, SHARES) = sp.FlatLambdaCDM(70.4, 0.272), RUNS[options.run]
# Three samples with cuts of their own put 18% of the events below z = 0.1 and 69% below 0.2, as in
# the paper's table 2.
SAMPLES = {460: 2, THRESHOLD: 3} if options.quick else {460: 10, 980: 44, THRESHOLD: 46}
DENSITY = 1e-4 if options.quick else 3e-3
UNIVERSE = sp.simulate.universe(TRUTH, (0, DEPTH), DENSITY, area=300, random_seed=options.universe)
Z_CUT = TRUTH.redshift(THRESHOLD).eval(mode="FAST_COMPILE").item()
# A sample's volume-limited catalogue ends where its cut lies for the largest H0 of the prior.
Z_MAX = {cut: TRUTH.redshift(cut * 120 / 70.4).eval(mode="FAST_COMPILE").item() for cut in SAMPLES}
ABSOLUTE = -23.39 - 2.5 * np.log10(UNIVERSE["luminosity"])
CATALOGUES = {}


def hosts_for(row, cut):
    if row not in LIMITS:
        weight = WEIGHTINGS.get(row, (None, None))[1]
        return sp.Hosts(UNIVERSE, completeness=sp.completeness.Complete(), weight=weight)
    kind, depth = row.rsplit(maxsplit=1)
    limit = np.quantile(UNIVERSE["magnitude"][UNIVERSE["z"] < Z_CUT], SHARES[int(depth)])
    completeness = {
        "magnitude": sp.completeness.Complete(),
        "corrected": sp.completeness.MagnitudeLimit("magnitude", limit, "K"),
    }.get(kind) or sp.completeness.VolumeLimit(
        "magnitude", limit, "K", Z_MAX[cut], trace=kind != "partial"
    )
    return sp.Hosts(sp.simulate.survey(UNIVERSE, magnitude_limit=limit), completeness=completeness)


def realisation(rng, row):
    mergers = sp.Population(rate=sp.rate.PowerLaw(1), z_range=(0, DEPTH))
    with pm.Model():
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 40, 120), 0.272)
        for cut, count in SAMPLES.items():
            has_own_limit = row.startswith(("volume", "partial", "own"))
            key = row, cut if has_own_limit else THRESHOLD
            hosts = CATALOGUES[key] = CATALOGUES.get(key) or hosts_for(*key)
            weight = WEIGHTINGS.get(row, (None, None))[0]
            if row.startswith("own"):
                weight = hosts.model.faintest(hosts.fiducial) > ABSOLUTE
            nearness = cut / THRESHOLD if "sharp" in row else 1
            maps, selection, _ = sp.simulate.localisations(
                TRUTH,
                UNIVERSE,
                count,
                threshold=cut,
                scatter=0.2 * nearness,
                area=10 * AREA if row == "wide maps" else AREA * nearness**2,
                form="map",
                weight=weight,
                population=mergers,
                random_seed=rng,
            )
            maps = list(maps.values())
            sp.DarkSiren(f"gw{cut}", cosmology, hosts, mergers, selection=selection, observed=maps)
        idata = sp.sample(250)
    return idata, {"H0": 70.4}, {"peak": az.mode(idata.posterior["H0"]).item()}


if options.quick:
    options.rows, options.realisations = ["mass as SFR", "volume 22", "corrected 20"], 1
folder = options.folder / options.run
result = sp.ensemble(realisation, options.realisations, folder, settings={"row": options.rows})
table, offsets = sp.summarise(result), result["peak"].to_pandas() - 70.4
table["peak_bias"], table["peak_bias_error"] = offsets.mean(axis=1), offsets.sem(axis=1)
print(table.round(2).to_string())
