"""A likelihood's tensors at the draws of a result, which must be a fit of that likelihood."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from pymc.pytensorf import rvs_in_graph

from sirenppl.data.columns import Array
from sirenppl.likelihoods.core import Siren, same_selection
from sirenppl.numerics.evaluation import interpret
from sirenppl.numerics.parameters import Tensor

_MOST_DRAWS = 400
_PARTS = {
    "hash": "events",
    "measure": "kind of data",
    "cosmology": "cosmology",
    "population": "population",
    "hosts_hash": "galaxies",
    "hosts": "hosts",
}


def require_fit_of(siren: Siren, idata: xr.DataTree) -> None:
    if "inputs" not in getattr(idata, "children", ()):
        raise ValueError("Give the result of sp.sample for the model that holds this likelihood.")
    stored = {
        label: idata["inputs"]
        .dataset.get(f"{siren.name}_{label}", xr.DataArray(""))
        .values.tolist()
        for label in (*_PARTS, "selection", "selection_hash")
    }
    own = siren.inputs()
    differing = [words for label, words in _PARTS.items() if stored[label] != own[label]]
    if not same_selection(
        *((found["selection"], found["selection_hash"]) for found in (own, stored))
    ):
        differing.append("selection")
    if differing:
        raise ValueError(
            f"This result is no fit of {siren.name!r}: it differs in its {', '.join(differing)}."
        )


def at_draws(tensors: Sequence[Tensor], idata: xr.DataTree) -> list[Array]:
    """The tensors' values at some of the result's draws, with one row for each."""
    draws = idata["posterior"].to_dataset().stack(sample=("chain", "draw"))
    used = rvs_in_graph(tensors)
    inputs = [rv for rv in used if rv.name in draws]
    if len(inputs) < len(used):
        raise ValueError(f"The result has no draws of {list(used - set(inputs))}.")
    draws = draws.isel(sample=slice(None, None, -(-draws.sizes["sample"] // _MOST_DRAWS)))
    evaluate = interpret(inputs, list(tensors))
    values = [draws[rv.name].values for rv in inputs]
    tables = [evaluate(*(v[..., k] for v in values)) for k in range(draws.sizes["sample"])]
    return list(map(np.array, zip(*tables, strict=True)))
