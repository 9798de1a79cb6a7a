"""Figures of an ensemble, with a line for each combination of its settings."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from sirenppl.ensembles import summaries
from sirenppl.ensembles.run import warn_of_errors
from sirenppl.plot.style import BLUE, GREEN, GREY, H0_LABEL, ORANGE, Axes, axes, legend


def pp(result: xr.Dataset, ax: Axes | None = None, *, var_name: str = "H0") -> Axes:
    """The share of the truths below each posterior quantile, with bands of 1, 2 and 3 sigma."""
    ranks, ax = summaries.of_parameter(result, var_name)["rank"], axes(ax)
    warn_of_errors(result)
    if not (count := ranks.count("realisation").min().item()):
        raise ValueError(f"Some settings have no truth of {var_name}: return it with idata.")
    levels = np.linspace(0, 1, 201)
    for sigmas in (1, 2, 3):
        low, high = stats.binom.interval(1 - 2 * stats.norm.sf(sigmas), count, levels)
        ax.fill_between(levels, low / count, high / count, color=GREY, alpha=0.15, linewidth=0)
    for values, style in _by_setting(ranks):
        ax.ecdf(values[np.isfinite(values)], **style)
    ax.set(xlabel="posterior quantile", ylabel="share of truths below", xlim=(0, 1), ylim=(0, 1))
    _legend(ax, ranks)
    return ax


def averaged_posterior(result: xr.Dataset, ax: Axes | None = None, *, var_name: str = "H0") -> Axes:
    """The mean of the realisations' posteriors, and the truth if they share one."""
    density, ax = summaries.averaged_posterior(result, var_name), axes(ax)
    for values, style in _by_setting(density):
        ax.plot(density[var_name], values, **style)
    truth = summaries.of_parameter(result, var_name)["truth"]
    if truth.min() == truth.max():
        ax.axvline(truth.min().item(), color=GREY, linewidth=0.8)
    ax.set(xlabel=H0_LABEL if var_name == "H0" else var_name, ylabel="mean posterior density")
    _legend(ax, density)
    return ax


def _by_setting(values: xr.DataArray) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    looks = itertools.cycle(itertools.product(("-", "--", ":", "-."), (BLUE, ORANGE, GREEN)))
    for at, (dashes, colour) in zip(np.ndindex(values.shape[:-1]), looks, strict=False):
        label = ", ".join(str(values[at][name].item()) for name in _varied(values))
        yield (
            values.values[at],
            {"color": colour, "linestyle": dashes, "label": label},
        )


def _varied(values: xr.DataArray) -> list[str]:
    return [str(name) for name in values.dims[:-1] if values.sizes[name] > 1]


def _legend(ax: Axes, values: xr.DataArray) -> None:
    if names := _varied(values):
        legend(ax, ", ".join(names))
