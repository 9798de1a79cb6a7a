"""Finding draws, curves and pointwise terms in the groups of a result."""

import numpy as np
import pandas as pd
import xarray as xr


def curve(
    idata: xr.DataTree,
    quantity: str,
    name: str | None = None,
    groups: tuple[str, ...] = ("prior", "posterior", "curves", "events"),
) -> xr.DataArray:
    """The draws of `<name>_<quantity>`. `name` is needed only if several likelihoods have one."""
    curves = {
        str(label).removesuffix(f"_{quantity}"): values
        for group in groups
        if group in _groups(idata)
        for label, values in idata[group].data_vars.items()
        if str(label).endswith(f"_{quantity}")
    }
    name = next(iter(curves)) if name is None and len(curves) == 1 else name
    words = quantity.replace("_", " ")
    if not curves:
        raise ValueError(f"This result has no {words}: its model has none, or details were off.")
    if name not in curves:
        raise ValueError(
            f"Give name=, one of the likelihoods with a curve of the {words}: {list(curves)}."
        )
    return curves[name]


def scalars_of(idata: xr.DataTree) -> dict[str, xr.DataArray]:
    return {str(name): v for name, v in stored(idata, "posterior").items() if v.ndim == 2}


def scalar(idata: xr.DataTree, var_name: str) -> xr.DataArray:
    """The posterior draws of one number."""
    scalars = scalars_of(idata)
    if var_name not in scalars:
        raise ValueError(f"var_name must be one of {list(scalars)}, got {var_name!r}.")
    return scalars[var_name]


def join_terms(idata: xr.DataTree) -> xr.DataTree:
    """A copy whose `log_likelihood` is one variable, `joint`, so that `az.loo` takes it whole.

    Its dimension `term` runs over the events of all the sirens, and the other observed values.
    """
    if "log_likelihood" not in _groups(idata):
        raise ValueError("This is no result with a log_likelihood: give what sp.sample returns.")
    variables = idata["log_likelihood"].data_vars.values()
    parts = [terms.values.reshape(*terms.shape[:2], -1) for terms in variables]
    labels = [label for terms in variables for label in _labels(terms)]
    joined, coords = idata.copy(), {k: idata["posterior"][k] for k in ("chain", "draw")}
    values = ("chain", "draw", "term"), np.concatenate(parts, axis=2)
    joined["log_likelihood"] = xr.DataTree(xr.Dataset({"joint": values}, coords | {"term": labels}))
    return joined


def by_term(idata: xr.DataTree, label: str) -> pd.Series:
    """What the group `inputs` holds for each of the terms of `join_terms`, or NaN."""
    inputs = stored(idata, "inputs")
    names = [
        str(name).removesuffix("_measure") for name in inputs if str(name).endswith("_measure")
    ]
    parts = []
    for name in names:
        events = inputs.coords.get(f"{name}_event")
        index = _numbered(name, inputs[f"{name}_size"].item()) if events is None else events.values
        values = inputs[f"{name}_{label}"].values[()] if f"{name}_{label}" in inputs else np.nan
        parts.append(pd.Series(values, list(map(str, index))))
    return pd.concat(parts)


def stored(idata: xr.DataTree, group: str) -> xr.Dataset:
    if group not in _groups(idata):
        raise ValueError(
            f"There is no group {group!r}: this needs a result of sp.sample, with details=True."
        )
    return idata[group].to_dataset()


def _groups(idata: xr.DataTree) -> list[str]:
    if not isinstance(idata, xr.DataTree):
        raise TypeError(f"Give a result of sp.sample, not {type(idata).__name__}.")
    return list(idata.children)


def _labels(terms: xr.DataArray) -> list[str]:
    if terms.dims[2:] == (f"{terms.name}_event",):
        return list(map(str, terms[f"{terms.name}_event"].values))
    return _numbered(str(terms.name), terms[0, 0].size)


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}[{k}]" for k in range(count)]
