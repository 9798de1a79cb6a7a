"""Dark sirens and the impact of redshift precision (Cross-Parkin et al. 2025).

Each realisation has one event in each of 200 fixed cones, and new errors on all redshifts.
"""

import argparse
from pathlib import Path

import numpy as np
import pymc as pm
from scipy.spatial import KDTree

import sirenppl as sp

AREAS = [1, 10, 50]
STUDIES = {
    "table2": {"area": AREAS, "sigma": [1e-4, 1e-3, 1e-2]},
    "table3": {"area": [1, 50], "scatter": [0.05, 0.01]},
    "table4": {"sigma": [1e-2], "scatter": [0.05, 0.01]},
    "table5": {"area": AREAS, "redmagic": ["gaussian", "outliers"]},
    "declared": {"area": [10, 50], "redmagic": ["declared"]},
    "completeness": {"area": AREAS, "fraction": [0.9, 0.5]},
    "hybrid": {"area": AREAS, "sigma": [1e-2], "spectroscopic": [0.5]},
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
parser.add_argument("--realisations", type=int, default=200)
parser.add_argument("--folder", type=Path, default=Path("results/redshift_precision"))
parser.add_argument("--quick", action="store_true", help="a small version, to see that it runs")
options = parser.parse_args()

# An octant of 270 galaxies per square degree. `python -m benchmarks.clustering` matches the bias to
# the MICE simulation.
TRUTH, Z_RANGE, THRESHOLD = sp.FlatLambdaCDM(70, 0.25), (0.15, 0.7), 1550
SKY, EVENTS, CELLS = (400, 10, 32) if options.quick else (5157, 200, 256)
field = sp.simulate.DensityField(0.25, bias=1.1, cell=4, cells=CELLS, random_seed=0)
universe = sp.simulate.universe(TRUTH, Z_RANGE, 4.6e-4, area=SKY, field=field, random_seed=0)
print(f"{len(universe) / SKY:.0f} galaxies per square degree")


def unit_vectors(ra, dec):
    ra, dec = np.radians(ra), np.radians(dec)
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def versine(area):
    return area * np.radians(1) ** 2 / (2 * np.pi)


# The universe is a cap about the pole, and the widest cones stay inside it.
rng = np.random.default_rng(0)
reach = np.arccos(1 - versine(SKY)) - np.arccos(1 - versine(max(AREAS)))
RA, DEC = rng.uniform(0, 360, EVENTS), np.degrees(np.arcsin(rng.uniform(np.cos(reach), 1, EVENTS)))
tree, FIELDS = KDTree(unit_vectors(universe["ra"], universe["dec"])), {}
distances = np.interp(
    universe["z"], z := np.linspace(*Z_RANGE, 2000), TRUTH.luminosity_distance(z).eval()
)
for area in AREAS:
    members = tree.query_ball_point(unit_vectors(RA, DEC), np.sqrt(2 * versine(area)))
    rows = np.unique(np.concatenate(members))
    seen = sp.Galaxies({name: universe[name][rows] for name in ("ra", "dec", "z", "sigma_z")})
    FIELDS[area] = seen, [distances[own] for own in members]


def detect(host_distances, scatter, rng):
    """The measured distance of a cone's first detected merger."""
    while True:
        true = rng.choice(host_distances, 200)
        measured = rng.normal(true, scatter * true)
        if (found := measured[measured < THRESHOLD]).size:
            return found[0]


def observe(galaxies, sigma, fraction, spectroscopic, redmagic, rng):
    if spectroscopic:
        sigma = np.where(rng.random(len(galaxies)) < spectroscopic, 1e-4, sigma)
    if redmagic:
        sigma = 0.019 - 0.013 / (1 + galaxies["z"])
    # 6% of the redshifts are then over three errors off. The fit is told only if "declared".
    outliers = {"outlier_fraction": 0.11, "outlier_error": 0.035}
    outliers = outliers if redmagic in ("outliers", "declared") else {}
    seen = sp.simulate.survey(
        galaxies, redshift_error=sigma, fraction=fraction, random_seed=rng, **outliers
    )
    return {k: seen[k] for k in ("ra", "dec", "z", "sigma_z")} if redmagic == "outliers" else seen


def realisation(rng, area=1, sigma=1e-4, scatter=0.1, fraction=1, spectroscopic=0, redmagic=""):
    galaxies, host_distances = FIELDS[area]
    cones = [
        sp.Cone(ra, dec, area, detect(own, scatter, rng), scatter)
        for ra, dec, own in zip(RA, DEC, host_distances, strict=True)
    ]
    seen = observe(galaxies, sigma, fraction, spectroscopic, redmagic, rng)
    with pm.Model():
        sp.DarkSiren(
            "gw",
            sp.FlatLambdaCDM(pm.Uniform("H0", 40, 100), 0.25),
            sp.Hosts(seen, completeness=fraction, z_range=Z_RANGE),
            sp.Population(rate=sp.rate.PowerLaw(1), z_range=Z_RANGE),
            selection=sp.selection.DistanceCut(THRESHOLD, scatter),
            observed=cones,
        )
        return sp.sample(250), {"H0": 70}


if options.quick:
    STUDIES = {"quick": {"area": [10], "redmagic": ["", "outliers"], "spectroscopic": [0.5]}}
    options.studies, options.realisations = ["quick"], 2
for study in options.studies:
    result = sp.ensemble(
        realisation, options.realisations, options.folder / study, settings=STUDIES[study]
    )
    print(study, sp.summarise(result).round(2).to_string(), sep="\n")
    sp.plot.averaged_posterior(result).figure.savefig(options.folder / f"{study}.png", dpi=150)
