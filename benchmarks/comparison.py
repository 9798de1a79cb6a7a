"""Model comparison and Monte Carlo errors. Run `python -m benchmarks.comparison --help`."""

from time import perf_counter

import numpy as np
import pymc as pm

import sirenppl as sp
from benchmarks.spectral import PEAK_PRIORS
from benchmarks.studies import run
from tests import helpers

TRUTH = helpers.cosmology(), helpers.population()


def population(kind):
    taper = {"m_min": pm.Uniform("m_min", 2, 10), "delta_m": pm.Uniform("delta_m", 1, 10)}
    if kind == "HSGP":
        mass = sp.mass.HSGP("mass", 2, 150, **taper)
    else:
        names = PEAK_PRIORS if kind == "PowerLawPeak" else ("alpha", "m_max")
        mass = getattr(sp.mass, kind)(**{k: pm.Uniform(k, *PEAK_PRIORS[k]) for k in names}, **taper)
    rate = sp.rate.MadauDickinson(pm.Normal("gamma", 2.7, 2), 2.9, 1.9)
    return sp.Population(mass, sp.pairing.PowerLaw(pm.Normal("beta", 1, 2)), rate)


def masses():
    """LOO of three mass models, on 1,000 events from Power Law + Peak."""
    data = sp.simulate.catalogue(*TRUTH, 1000, samples=1000, injections=200_000, random_seed=0)
    results = {}
    for kind in ("PowerLaw", "PowerLawPeak", "HSGP"):
        began, model = perf_counter(), helpers.siren_model(*data[:2], lambda k=kind: population(k))
        # Short chains: LOO needs fewer effective draws than the report asks for.
        options = {"chains": 2, "tune": 100, "thin": 1, "details": False, "progressbar": False}
        results[kind] = sp.sample(500, model=model, random_seed=0, **options)
        print(f"{kind}: {perf_counter() - began:.0f} s", flush=True)
    print(sp.compare(results, reference="PowerLaw").to_string())


def errors(sets=20, samples=100, injections=4000):
    """The reported Monte Carlo error of H0, and its scatter over sets of samples and injections."""
    sets, samples, means, reported = int(sets), int(samples), [], []
    events = sp.simulate.catalogue(*TRUTH, 100, samples=sets * samples, random_seed=0).events

    def two_free():
        alpha, peak = pm.Uniform("alpha", 1.5, 6), pm.Uniform("peak_mean", 20, 50)
        return helpers.population(alpha=alpha, peak_mean=peak)

    for k in range(sets):
        own = {name: {c: v[k::sets] for c, v in table.items()} for name, table in events.items()}
        found = sp.simulate.injections(*TRUTH, int(injections), random_seed=k + 1)
        model = helpers.siren_model(sp.Events(own), found, two_free)
        idata = sp.sample(model=model, random_seed=k, quiet=True, details=False)
        means.append(idata.posterior["H0"].mean().item())
        reported.append(idata.diagnostics["monte_carlo_error"].sel(parameter="H0").item())
    print(
        f"H0's sd is {idata.posterior['H0'].std():.1f}. Its mean scatters by "
        f"{np.std(means, ddof=1):.2f}; the reports give {np.mean(reported):.2f} on average, "
        f"from {min(reported):.2f} to {max(reported):.2f}"
    )


if __name__ == "__main__":
    run(masses, errors)
