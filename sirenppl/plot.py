"""Figures of a result. Each function takes Matplotlib axes, or makes them, and returns them."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from sirenppl.inference.derived import curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["H0", "completeness", "equation_of_state", "expansion_rate", "mass_spectrum"]

_BLUE, _ORANGE, _GREEN = "#0072B2", "#E69F00", "#009E73"
# Planck 2018 (arXiv:1807.06209) and SH0ES (arXiv:2112.04510), with one standard deviation.
_MEASUREMENTS = (("Planck", 67.4, 0.5, _ORANGE), ("SH0ES", 73.04, 1.04, _GREEN))
_DECADES = 5


def H0(idata: xr.DataTree, ax: "Axes | None" = None, *, var_name: str = "H0") -> "Axes":
    """The posterior of the Hubble constant, beside the Planck and SH0ES values."""
    ax = ax or _new_axes()
    draws = np.ravel(idata["posterior"].dataset[var_name])
    ax.hist(draws, bins=30, density=True, color=_BLUE, alpha=0.7, zorder=2, label="sirens")
    for label, mean, error, colour in _MEASUREMENTS:
        ax.axvspan(mean - error, mean + error, color=colour, linewidth=0, alpha=0.45, label=label)
    ax.set(xlabel=r"$H_0$ [km s$^{-1}$ Mpc$^{-1}$]", ylabel="posterior density")
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=3,
        frameon=False,
        handlelength=1,
        columnspacing=1,
    )
    return ax


def mass_spectrum(
    idata: xr.DataTree, ax: "Axes | None" = None, *, name: str | None = None
) -> "Axes":
    """The median and the 90% band of the primary's mass density.

    `name` picks the likelihood, where a model has several.
    """
    ax = ax or _new_axes()
    masses, high = _band(ax, curve(idata, "mass_spectrum", name))
    ax.set(xscale="log", yscale="log", xlim=masses[[0, -1]])
    ax.set_ylim(2 * np.max(high) * np.array([10.0**-_DECADES, 1]))
    ax.set(xlabel=r"source-frame $m_1$ [$M_\odot$]", ylabel=r"$p(m_1)$ [$M_\odot^{-1}$]")
    ax.legend(frameon=False)
    return ax


def completeness(
    idata: xr.DataTree, ax: "Axes | None" = None, *, name: str | None = None
) -> "Axes":
    """The catalogued share of the hosts against redshift, over the catalogue's footprint."""
    ax = ax or _new_axes()
    z, _ = _band(ax, curve(idata, "completeness", name))
    ax.set(xlabel="redshift", ylabel="completeness", xlim=z[[0, -1]], ylim=(0, 1.05))
    return ax


def expansion_rate(
    idata: xr.DataTree, ax: "Axes | None" = None, *, name: str | None = None
) -> "Axes":
    """The median and the 90% band of H(z) / (1 + z), which falls while the expansion speeds up."""
    ax, H = ax or _new_axes(), curve(idata, "expansion_rate", name)
    z, _ = _band(ax, H / (1 + H[H.dims[-1]]))
    ax.set(xlabel="redshift", ylabel=r"$H(z) / (1 + z)$ [km s$^{-1}$ Mpc$^{-1}$]", xlim=z[[0, -1]])
    ax.legend(frameon=False)
    return ax


def equation_of_state(
    idata: xr.DataTree, ax: "Axes | None" = None, *, name: str | None = None
) -> "Axes":
    """The median and the 90% band of dark energy's w(z)."""
    ax = ax or _new_axes()
    z, _ = _band(ax, curve(idata, "equation_of_state", name))
    ax.axhline(-1, color=_ORANGE, linestyle="--", label=r"$\Lambda$")
    ax.set(xlabel="redshift", ylabel="$w(z)$", xlim=z[[0, -1]])
    ax.legend(frameon=False)
    return ax


def _band(ax: "Axes", draws: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """Draw the median and the 90% band. Returns the nodes and the band's top."""
    nodes = draws[draws.dims[-1]].values
    low, median, high = draws.quantile([0.05, 0.5, 0.95], ("chain", "draw")).values
    ax.fill_between(nodes, low, high, color=_BLUE, alpha=0.3, linewidth=0, label="90% band")
    ax.plot(nodes, median, color=_BLUE, label="median")
    return nodes, high


def _new_axes() -> "Axes":
    from matplotlib import pyplot  # Slow to import, and only plots need it.

    return pyplot.subplots(figsize=(3.5, 2.8), layout="constrained")[1]
