"""The redshifts at which the expansion and dark energy are best measured."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from sirenppl.data.columns import Array
from sirenppl.inference.groups import curve


class Pivot(NamedTuple):
    """The redshift at which a quantity is best measured, and its mean and error there."""

    z: float
    mean: float
    sd: float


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


def _draws(values: xr.DataArray) -> tuple[Array, Array]:
    return values[values.dims[-1]].values, np.concatenate(values.values)
