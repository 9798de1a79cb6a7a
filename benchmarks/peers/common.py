"""What each side of the comparison shares. It needs only NumPy, so it runs in every environment."""

import json
import resource
from importlib.metadata import version
from time import perf_counter

import numpy as np

Z_MAX, CATALOGUE_Z_MAX, REDSHIFT_ERROR = 4.0, 1.0, 0.01
PRIORS = {
    "H0": (20, 140),
    "Om0": (0.1, 0.6),
    "alpha": (1.5, 12),
    "m_min": (2, 10),
    "m_max": (50, 100),
    "delta_m": (1, 10),
    "peak_fraction": (0, 1),
    "peak_mean": (20, 50),
    "peak_width": (0.4, 10),
    "beta": (-4, 12),
    "gamma": (0, 12),
    "kappa": (0, 6),
    "z_peak": (0, 4),
}
_TRUTH = 67.9, 0.3065, 3.4, 5.08, 86.85, 4.83, 0.039, 33.73, 3.56, 1.1, 2.7, 2.9, 1.9
TRUTH = dict(zip(PRIORS, _TRUTH, strict=True))


def points():
    """Parameters near the truth, at which the sides must agree."""
    rng = np.random.default_rng(0)
    return [{k: v * rng.normal(1, 0.02) for k, v in TRUTH.items()} for _ in range(5)]


def seconds_each(call, budget=5.0):
    """The median time of a call that has been made before."""
    times = []
    while len(times) < 3 or sum(times) < budget:
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return float(np.median(times))


def finish(packages, **found):
    found["gigabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(json.dumps(found | {"versions": {name: version(name) for name in packages}}))
