"""What an ensemble says: its means, its bias and its calibration."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from sirenppl.ensembles.run import warn_of_errors

_COVERED = (0.68, 0.9)
_NODES = 120


def summarise(result: xr.Dataset, var_name: str = "H0") -> pd.DataFrame:
    """A row for each combination of settings, of a parameter's posteriors across the realisations.

    - `mean`, `mean_error`: the mean of the posterior means, and its standard error.
    - `sd`, `sd_scatter`: the mean of the posteriors' standard deviations, and their scatter.
    - `bias`, `bias_error`: the mean less the truth, and its standard error.
    - `in_68`, `in_90`: how often the central interval holds the truth.
    - `ks_p`: of the truth's ranks against a uniform distribution.
    - `fits`, `untrusted`, `failed`: those that count; those of them that failed a check; errors.
    """
    found, over = of_parameter(result, var_name), "realisation"
    warn_of_errors(result)
    offsets, ranks = found["mean"] - found["truth"], found["rank"]
    columns = {"mean": found["mean"].mean(over), "mean_error": _standard_error(found["mean"])}
    columns |= {"sd": found["sd"].mean(over), "sd_scatter": _scatter(found["sd"])}
    if ranks.notnull().any():
        columns |= {"bias": offsets.mean(over), "bias_error": _standard_error(offsets)}
        for share in _COVERED:
            inside = (abs(ranks - 0.5) <= share / 2).where(ranks.notnull())
            columns[f"in_{share * 100:.0f}"] = inside.mean(over)
        columns["ks_p"] = ranks.reduce(_uniformity, over)
    columns |= {
        "fits": found["mean"].count(over),
        "untrusted": (found["failed_checks"] != "").sum(over),
        "failed": (found["error"] != "").sum(over),
    }
    table = xr.Dataset(columns).reset_coords(drop=True)
    if not table.dims:
        return pd.DataFrame({name: values.item() for name, values in table.items()}, [var_name])
    return table.to_dataframe()


def averaged_posterior(result: xr.Dataset, var_name: str = "H0") -> xr.DataArray:
    """The mean of the realisations' posterior densities, over the settings and the parameter."""
    quantiles = of_parameter(result, var_name)["quantiles"]
    warn_of_errors(result)
    edges = np.linspace(quantiles.min().item(), quantiles.max().item(), _NODES + 1)

    def density(values: np.ndarray) -> np.ndarray:
        below = np.interp(edges, values, np.linspace(0, 1, len(values)))
        return np.diff(below) / np.diff(edges)

    cores: dict[str, Any] = {"input_core_dims": [["level"]], "output_core_dims": [[var_name]]}
    densities = xr.apply_ufunc(density, quantiles, vectorize=True, **cores)
    densities = densities.where(quantiles.notnull().all("level")).mean("realisation")
    return densities.assign_coords({var_name: (edges[1:] + edges[:-1]) / 2})


def of_parameter(result: xr.Dataset, var_name: str) -> xr.Dataset:
    if not isinstance(result, xr.Dataset) or "realisation" not in result.dims:
        raise TypeError(f"Give a result of sp.ensemble, not {type(result).__name__}.")
    if var_name not in (names := result["parameter"].values.tolist()):
        errors = [text for text in result["error"].values.ravel() if text]
        cause = f" The first error was:\n{errors[0]}" if errors else ""
        raise ValueError(f"var_name must be one of {names}, got {var_name!r}.{cause}")
    return result.sel(parameter=var_name, drop=True)


def _scatter(values: xr.DataArray) -> xr.DataArray:
    count, offsets = values.count("realisation"), values - values.mean("realisation")
    return ((offsets**2).sum("realisation") / (count - 1).where(count > 1)) ** 0.5


def _standard_error(values: xr.DataArray) -> xr.DataArray:
    return _scatter(values) / values.count("realisation") ** 0.5


def _uniformity(ranks: np.ndarray, axis: int) -> np.ndarray:
    return stats.ks_1samp(ranks, stats.uniform.cdf, axis=axis, nan_policy="omit").pvalue
