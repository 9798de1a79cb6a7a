"""Whole fits on JAX's device, beside Numba on the same machine. Run `python -m benchmarks.gpu -h`.

For gradients beside gwpopulation: `python -m benchmarks.peers S L --mode JAX --no-fits`.
"""

from argparse import Namespace
from time import perf_counter

import arviz as az
import jax
import pymc as pm

import sirenppl as sp
from benchmarks import spectral
from benchmarks.studies import run
from tests import helpers, scenes


def timed(model, backends):
    print(jax.devices()[0].device_kind)
    for backend in backends.split(","):
        began = perf_counter()
        idata = sp.sample(model=model, backend=backend, random_seed=1, quiet=True)
        H0, phases = (
            idata.posterior["H0"],
            {k: v for k, v in idata.attrs.items() if "_seconds" in k},
        )
        print(
            f"{idata.attrs['backend']}: {perf_counter() - began:.0f} s;",
            f"H0 {H0.mean():.2f} +- {az.mcse(H0):.2f}, sd {H0.std():.2f}, ESS {az.ess(H0):.0f};",
            f"failed {sp.report(idata).failures};",
            ", ".join(f"{name.removesuffix('_seconds')} {s:.0f}" for name, s in phases.items()),
            flush=True,
        )


def gp(data="gwtc3", backends="auto,numba"):
    """The default GP fit, of `gwtc3` or of so many simulated events."""
    options = Namespace(mass="gp", domain=(2, 150), basis=None)
    timed(spectral.build(options, spectral.load(data)), backends)


def grid(events=200, backends="jax,numba"):
    """H0 and Om0 from cones."""
    truth = helpers.cosmology(70)
    universe = sp.simulate.universe(truth, (0, 0.5), area=300, random_seed=0)
    mock = sp.simulate.localisations(truth, universe, int(events), threshold=900, random_seed=0)
    hosts = sp.Hosts(universe, completeness=1.0)
    timed(
        scenes.dark_model(hosts, mock.events, mock.selection, Om0=lambda: pm.Uniform("Om0", 0, 1)),
        backends,
    )


if __name__ == "__main__":
    run(gp, grid)
