"""Cosmology with LISA's extreme mass-ratio inspirals (Laghi et al. 2021).

The paper uses the events above an SNR of 100. A threshold of 20 takes all the detections.
"""

import argparse
from pathlib import Path

import pymc as pm

import sirenppl as sp

POPULATIONS, SCENARIOS = ["pessimistic", "fiducial", "optimistic"], ["LCDM", "DE"]
LOUD = {"scenario": SCENARIOS, "population": POPULATIONS, "years": [4, 10]}
STUDIES = {
    "loud": (3, LOUD),
    "few_hosts": (3, LOUD | {"density": [1e-4]}),
    "all": (1, {"scenario": SCENARIOS, "threshold": [20]}),
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
parser.add_argument("--realisations", type=int)
parser.add_argument("--folder", type=Path, default=Path("results/emri_forecast"))
parser.add_argument("--quick", action="store_true", help="a small version, to see that it runs")
options = parser.parse_args()

TRUTH = {"H0": 73.0, "Om0": 0.25, "w0": -1.0, "wa": 0.0}
PRIORS = {"LCDM": {"H0": (60, 86), "Om0": (0.04, 0.5)}, "DE": {"w0": (-3, -0.3), "wa": (-1, 1)}}


def realisation(rng, scenario, population="fiducial", years=10, threshold=100, density=0.01):
    # A mission has the paper's number of events.
    counts = {20: (472, 2941, 4788), 100: (6, 32, 72)}[threshold]
    mock = sp.simulate.emris(
        sp.Flatw0waCDM(**TRUTH),
        population,
        events=round(counts[POPULATIONS.index(population)] * years / 10),
        threshold=threshold,
        density=density,
        area=60 if threshold == 100 else 300,
        random_seed=rng,
    )
    with pm.Model():
        free = {name: pm.Uniform(name, *ends) for name, ends in PRIORS[scenario].items()}
        sp.DarkSiren(
            "emri",
            sp.Flatw0waCDM(**TRUTH | free),
            sp.Hosts(mock.galaxies, completeness=1.0, z_range=mock.z_range),
            mock.population,
            selection=mock.selection,
            observed=mock.events,
        )
        return sp.sample(250), {name: TRUTH[name] for name in free}


if options.quick:
    STUDIES = {"quick": (1, {"scenario": SCENARIOS, "years": [2], "density": [1e-4]})}
    options.studies = ["quick"]
for study in options.studies:
    count, settings = STUDIES[study]
    folder = options.folder / study
    result = sp.ensemble(realisation, options.realisations or count, folder, settings=settings)
    ends = result["quantiles"].interp(level=[0.05, 0.95])
    widths = (ends.diff("level") / 2).mean(["level", "realisation"]).to_series().dropna()
    print(f"{study}: half the 90% interval", widths.unstack().round(3).to_string(), sep="\n")
