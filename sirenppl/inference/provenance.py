"""What went into a fit: versions, priors, and the hashes and assumptions of its inputs."""

from importlib.metadata import version

import numpy as np
import pymc as pm
import xarray as xr

from sirenppl.data.digests import digest
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.references import methods_of
from sirenppl.numerics.evaluation import evaluate_fixed

_PACKAGES = {"numba": ("numba", "nutpie"), "jax": ("numba", "jax", "numpyro")}


def versions(posterior: Posterior) -> dict[str, str]:
    names = ("sirenppl", "numpy", "pymc", "pytensor", *_PACKAGES[posterior.backend])
    return {f"{name}_version": version(name) for name in names}


def inputs(posterior: Posterior, idata: xr.DataTree) -> xr.Dataset:
    """Each observed variable has a `hash` for each term, and the `measure` of its density."""
    model, found = posterior.model, xr.Dataset()
    priors = [pm.printing.str_for_dist(rv).partition(" ~ ")[2] for rv in model.free_RVs]
    found["prior"] = xr.DataArray(priors, {"free_variable": [rv.name for rv in model.free_RVs]})
    found["methods"] = " ".join(methods_of(posterior, idata.attrs["method"]))
    for siren in posterior.sirens:
        coords = {f"{siren.name}_event": siren.events}
        for label, value in siren.inputs().items():
            found[f"{siren.name}_{label}"] = xr.DataArray(value, coords if np.ndim(value) else None)
        found[f"{siren.name}_counted"] = xr.DataArray(posterior.counted[siren.name] * 1, coords)
    for rv in model.observed_RVs:
        if rv.name not in posterior.terms:
            value = model.rvs_to_values[rv]
            values = value.get_value() if hasattr(value, "get_value") else None
            values = evaluate_fixed([value * 1], rv.name)[0] if values is None else values
            found[f"{rv.name}_hash"] = digest(np.asarray(values, float))
            found[f"{rv.name}_measure"] = "a value"
            found[f"{rv.name}_size"] = idata["log_likelihood"].dataset[rv.name][0, 0].size
    return found
