"""One precise event among a dozen galaxies, and its posterior on a dense grid in NumPy."""

import numpy as np
import pymc as pm
from astropy.cosmology import FlatLambdaCDM
from scipy.integrate import cumulative_trapezoid

import sirenppl as sp
from tests import reference_hosts as ref

RNG = np.random.default_rng(0)
Z, WEIGHTS = np.sort(RNG.uniform(0.05, 0.25, 12)), RNG.lognormal(0, 1, 12)
DISTANCE, SCATTER, Z_RANGE = 600.0, 0.005, (0.03, 0.3)
FIXED = {"Om0": 0.3, "gamma": 0.0, "f": 0.99}
BOUNDS = {"Om0": (0.1, 0.5), "gamma": (-5, 10), "f": (0.98, 1)}


def model(free=()):
    galaxies = {"ra": 0 * Z, "dec": 0 * Z, "z": Z, "sigma_z": 0 * Z}
    with pm.Model() as built:
        H0, values = pm.Uniform("H0", 20, 140), FIXED | {k: pm.Uniform(k, *BOUNDS[k]) for k in free}
        sp.DarkSiren(
            "gw",
            sp.FlatLambdaCDM(H0, values["Om0"]),
            sp.Hosts(galaxies, completeness=values["f"], weight=WEIGHTS, z_range=Z_RANGE),
            sp.Population(rate=sp.rate.PowerLaw(values["gamma"]), z_range=Z_RANGE),
            selection=sp.selection.Ignored(),
            observed=[sp.Cone(0, 0, 1, DISTANCE, SCATTER)],
        )
    return built


def cdf(free=()):
    """Of H0."""
    nodes = {k: [value] for k, value in FIXED.items()}
    for name in free:
        edges = np.linspace(*BOUNDS[name], 41 if name == "Om0" else 9)
        nodes[name] = (edges[1:] + edges[:-1]) / 2
    H0s, z = np.geomspace(20, 140, 2500), np.geomspace(*Z_RANGE, 1000)
    density = np.zeros(len(H0s))
    for Om0 in nodes["Om0"]:
        distance, volume = ref.curves(FlatLambdaCDM(100, Om0))
        at = np.append(Z, z)
        d = distance(at) * 100 / H0s[:, None]
        likelihood, shells = ref.normal(DISTANCE, d, SCATTER * d), volume(z) * np.gradient(z)
        for gamma in nodes["gamma"]:
            for f in nodes["f"]:
                hosts = np.append(f * WEIGHTS / WEIGHTS.sum(), (1 - f) * shells / shells.sum())
                mergers = hosts * (1 + at) ** (gamma - 1)
                density += likelihood @ mergers / mergers.sum()
    cumulative = cumulative_trapezoid(density, H0s, initial=0)
    return lambda H0: np.interp(H0, H0s, cumulative / cumulative[-1])
