"""The spectral siren's speed and accuracy. Run `python -m benchmarks.spectral --help`."""

import argparse
import resource
import time

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from astropy.cosmology import FlatLambdaCDM

import sirenppl as sp
from tests import helpers, reference

PEAK_PRIORS = {
    "alpha": (1.5, 12),
    "m_max": (50, 200),
    "peak_fraction": (0, 1),
    "peak_mean": (20, 50),
    "peak_width": (0.4, 10),
}


def load(data):
    """`gwtc3`, or a simulation of that many events with 4,000 samples and 400 injections each."""
    if data == "gwtc3":
        folder = helpers.REAL_DATA / "gwtc3"
        return sp.read_events(folder / "events.h5"), sp.read_injections(folder / "injections.h5")
    truth = helpers.cosmology(), helpers.population()
    return sp.simulate.catalogue(*truth, int(data), random_seed=1)[:2]


def build(options, data):
    """The models of `models/`."""

    def population():
        taper = {"m_min": pm.Uniform("m_min", 2, 10), "delta_m": pm.Uniform("delta_m", 1, 10)}
        if options.mass == "gp":
            mass = sp.mass.HSGP("mass", *options.domain, basis=options.basis, **taper)
        else:
            free = {name: pm.Uniform(name, *bounds) for name, bounds in PEAK_PRIORS.items()}
            mass = sp.mass.PowerLawPeak(**free, **taper)
        rate = sp.rate.MadauDickinson(pm.Normal("gamma", 2.7, 2), 2.9, 1.9)
        return sp.Population(mass, sp.pairing.PowerLaw(pm.Normal("beta", 1, 2)), rate)

    return helpers.siren_model(*data, population)


def fit(options):
    """Time and memory of a default fit, then its error against the brute-force likelihood."""
    data = load(options.data)
    began = time.perf_counter()
    model = build(options, data)
    idata = sp.sample(model=model, random_seed=options.seed)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.perf_counter() - began:.0f} s, {memory:.2f} GB, thin {idata.attrs['thin']}")
    print(az.summary(idata, ["H0", "gw_local_rate"], round_to=3).to_string())
    print("H0 at 16, 50, 84%:", idata.posterior["H0"].quantile([0.16, 0.5, 0.84]).values.round(1))
    if options.draws:
        accuracy(options, data, model, idata)


def accuracy(options, data, model, idata):
    brute_force, terms, errors = reference.Likelihood(*data), helpers.terms_function(model), []
    for index in np.linspace(0, 3999, options.draws).astype(int):
        at = {"chain": index // 1000, "draw": index % 1000}
        p = {name: values[at].values for name, values in idata.posterior.items()}
        taper = {"m_min": p["m_min"], "delta_m": p["delta_m"]}
        if options.mass == "gp":
            names = ("coefficients", "length_scale", "amplitude", "slope")
            process = [p[f"mass_{name}"] for name in names]
            primary = reference.matern52_hsgp(*process, *options.domain, **taper)
        else:
            primary = reference.power_law_peak(**{name: p[name] for name in PEAK_PRIORS}, **taper)
        exact = brute_force.terms(
            reference.Space(FlatLambdaCDM(p["H0"], 0.3065)),
            reference.tapered_pairing(primary, p["beta"], **taper),
            reference.madau_dickinson(p["gamma"], 2.9, 1.9),
        )
        full = terms(**{rv.name: p[rv.name] for rv in model.free_RVs})
        errors.append([full - exact, idata.log_likelihood["gw"][at].values - exact])
    for label, error in zip(("full data", "as sampled"), np.swapaxes(errors, 0, 1), strict=True):
        total, worst = error.sum(axis=1).std(ddof=1), np.abs(error).max()
        print(f"{label}: sd of the error in ln L {total:.4f}; largest in one term {worst:.4f}")


def numpyro(options):
    """`sp.sample` beside NumPyro on the full data."""
    model = build(options, load(options.data))
    full = pm.sample(
        500,
        tune=300,
        chains=2,
        model=model,
        nuts_sampler="numpyro",
        random_seed=options.seed,
        progressbar=False,
    )
    ours = sp.sample(model=model, random_seed=options.seed)
    names = [rv.name for rv in model.free_RVs if rv.ndim == 0]
    table = pd.concat(
        {"sp": az.summary(ours, names, round_to=4), "numpyro": az.summary(full, names, round_to=4)},
        axis=1,
    )
    for moment in ("mean", "sd"):
        error = np.hypot(*(table[side, f"mcse_{moment}"] for side in ("sp", "numpyro")))
        table["gap / error", moment] = (table["sp", moment] - table["numpyro", moment]) / error
    print(table.loc[:, (slice(None), ["mean", "sd"])].round(2))


def lvk(options):
    """`gwtc3` beside published values: H0 at a fixed population, and the population at Planck15."""
    data, grid = load("gwtc3"), np.linspace(20, 140, 241)
    terms = helpers.terms_function(helpers.siren_model(*data))
    print("H0:", helpers.quantiles(grid, [terms(H0=H0).sum() for H0 in grid]).round(2))
    priors = PEAK_PRIORS | {"alpha": (-4, 12), "m_max": (30, 100), "peak_width": (1, 10)}
    priors |= {"m_min": (2, 10), "delta_m": (0, 10)}
    with pm.Model():
        population = sp.Population(
            sp.mass.PowerLawPeak(
                **{name: pm.Uniform(name, *ends) for name, ends in priors.items()}
            ),
            sp.pairing.PowerLaw(pm.Uniform("beta", -2, 7)),
            sp.rate.PowerLaw(pm.Uniform("gamma", -6, 6)),
            z_range=(0, 1.9),
        )
        cosmology = sp.FlatLambdaCDM(67.74, 0.3075)
        sp.SpectralSiren("gw", cosmology, population, selection=data[1], observed=data[0])
        idata = sp.sample(random_seed=options.seed)
    published = pd.read_csv(helpers.REAL_DATA / "reference" / "lvk_gwtc3_plpeak_100draws.csv")
    names = {"alpha": "alpha", "beta": "beta", "m_max": "mmax", "peak_mean": "mpp"}
    for ours, theirs in (names | {"gamma": "lamb", "gw_local_rate": "rate_lvk"}).items():
        median, draws = idata.posterior[ours].median().item(), published[theirs]
        gap = (median - draws.median()) / draws.std()
        print(f"{ours}: {median:.2f}, LVK {draws.median():.2f}, gap {gap:+.2f} sd")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (fit, numpyro, lvk)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "study",
        choices=studies,
        help=" ".join(s.__doc__ for s in studies.values()).replace("%", "%%"),
    )
    parser.add_argument("data", nargs="?", default="gwtc3", help=load.__doc__)
    parser.add_argument("--mass", choices=("gp", "peak"), default="gp")
    parser.add_argument("--domain", nargs=2, type=float, default=(2, 150))
    parser.add_argument("--basis", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=0, help="draws to check by brute force")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
