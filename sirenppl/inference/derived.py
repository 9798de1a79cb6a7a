"""What follows from a result: the best-measured expansion, and the terms of a joint model."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from sirenppl.data.columns import Array


class Pivot(NamedTuple):
    """The redshift at which a quantity is best measured, and its mean and error there."""

    z: float
    mean: float
    sd: float


def curve(idata: xr.DataTree, quantity: str, name: str | None = None) -> xr.DataArray:
    """The draws of `<name>_<quantity>`. `name` is needed only if several likelihoods have one."""
    curves = {
        str(label).removesuffix(f"_{quantity}"): values
        for group in ("prior", "posterior", "curves")
        if group in idata.children
        for label, values in idata[group].data_vars.items()
        if str(label).endswith(f"_{quantity}")
    }
    name = next(iter(curves)) if name is None and len(curves) == 1 else name
    if name not in curves:
        raise ValueError(
            f"Give name=, one of the likelihoods with a curve of the {quantity.replace('_', ' ')}: "
            f"{list(curves)}."
        )
    return curves[name]


def pivot_H(idata: xr.DataTree, name: str | None = None) -> Pivot:
    """Where H(z), in km/s/Mpc, has the smallest fractional error. With H0 alone free, at z = 0."""
    z, draws = _draws(curve(idata, "expansion_rate", name))
    errors = draws.std(axis=0) / draws.mean(axis=0)
    node = np.flatnonzero(errors <= np.nanmin(errors) * (1 + 1e-9) + 1e-12)[0]
    return Pivot(float(z[node]), float(draws[:, node].mean()), float(draws[:, node].std()))


def pivot_w(idata: xr.DataTree, name: str | None = None) -> Pivot:
    """Where dark energy's w(z) has the smallest error, and is uncorrelated with `wa`.

    With `wa` fixed, at z = 0. The pivot is not limited to the past: z may be negative.
    """
    z, draws = _draws(curve(idata, "equation_of_state", name))
    w0, wa = draws[:, 0], (draws[:, -1] - draws[:, 0]) * (1 + z[-1]) / z[-1]
    lever = -np.cov(w0, wa, ddof=0)[0, 1] / wa.var() if wa.std() > 1e-9 else 0.0
    w = w0 + lever * wa
    return Pivot(
        float(lever / (1 - lever)) if lever < 1 else np.inf, float(w.mean()), float(w.std())
    )


def join_terms(idata: xr.DataTree) -> xr.DataTree:
    """A copy whose `log_likelihood` is one variable, `joint`, so that `az.loo` takes it whole.

    Its dimension `term` runs over the events of all the sirens, and the other observed values.
    """
    parts: list[Array] = []
    labels: list[str] = []
    for name, terms in idata["log_likelihood"].data_vars.items():
        parts.append(terms.values.reshape(*terms.shape[:2], -1))
        if terms.dims[2:] == (f"{name}_event",):
            labels += map(str, terms[f"{name}_event"].values)
        else:
            labels += [f"{name}[{k}]" for k in range(parts[-1].shape[2])]
    joined, coords = idata.copy(), {k: idata["posterior"][k] for k in ("chain", "draw")}
    values = ("chain", "draw", "term"), np.concatenate(parts, axis=2)
    joined["log_likelihood"] = xr.DataTree(xr.Dataset({"joint": values}, coords | {"term": labels}))
    return joined


def _draws(values: xr.DataArray) -> tuple[Array, Array]:
    return values[values.dims[-1]].values, np.concatenate(values.values)
