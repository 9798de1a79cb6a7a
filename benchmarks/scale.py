"""The GP fit at 1,000 events and at the Einstein Telescope's 10,000.

Run `python -m benchmarks.scale [--brief]`. Each event has 4,000 samples and 400 injections.
"""

import resource
import sys
from argparse import Namespace
from time import perf_counter

import arviz as az
import pandas as pd

import sirenppl as sp
from benchmarks import spectral
from benchmarks.peers.common import seconds_each

BRIEF = {"draws": 400, "chains": 2, "tune": 150, "thin": 1}


def measure(events, **chains):
    data, began = spectral.load(events), perf_counter()
    model = spectral.build(Namespace(mass="gp", domain=(2, 150), basis=None), data)
    idata = sp.sample(model=model, random_seed=1, **chains)
    found = {"fit, s": perf_counter() - began, "thin": idata.attrs["thin"]}
    found |= {k.replace("_seconds", ", s"): s for k, s in idata.attrs.items() if "_seconds" in k}
    H0, gradient, point = idata.posterior["H0"], model.compile_dlogp(), model.initial_point()
    gradient(point)
    return found | {
        "exact gradient, ms": 1e3 * seconds_each(lambda: gradient(point)),
        "points sampled": idata.diagnostics["points_used"].item(),
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "H0": H0.mean().item(),
        "its sd": H0.std().item(),
        "its ESS": az.ess(H0).item(),
    }


if __name__ == "__main__":
    table = pd.DataFrame(
        {n: measure(n, **BRIEF if "--brief" in sys.argv else {}) for n in (1000, 10_000)}
    )
    print(table.assign(ratio=table[10_000] / table[1000]).round(2).to_string())
