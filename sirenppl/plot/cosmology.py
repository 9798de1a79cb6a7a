"""Figures of the expansion."""

import numpy as np
import xarray as xr

from sirenppl.inference.groups import curve, scalar
from sirenppl.plot.style import BLUE, GREEN, GREY, H0_LABEL, ORANGE, Axes, axes, band, legend

# Planck 2018 (arXiv:1807.06209) and SH0ES (arXiv:2112.04510), with one standard deviation.
_MEASUREMENTS = (("Planck", 67.4, 0.5, ORANGE, None), ("SH0ES", 73.04, 1.04, GREEN, "////"))
_MOST_EVENTS = 25


def H0(idata: xr.DataTree, ax: Axes | None = None, *, var_name: str = "H0") -> Axes:
    """The posterior of the Hubble constant, beside the Planck and SH0ES values."""
    draws, ax = np.ravel(scalar(idata, var_name)), axes(ax)
    ax.hist(draws, bins=30, density=True, color=BLUE, alpha=0.7, zorder=2, label="sirens")
    for label, mean, error, colour, hatch in _MEASUREMENTS:
        style = {"facecolor": colour, "edgecolor": "white", "linewidth": 0, "alpha": 0.6}
        ax.axvspan(mean - error, mean + error, hatch=hatch, label=label, **style)  # type: ignore[arg-type]
    ax.set(xlabel=H0_LABEL, ylabel="posterior density")
    legend(ax)
    return ax


def single_events(
    idata: xr.DataTree, ax: Axes | None = None, *, name: str | None = None, var_name: str = "H0"
) -> Axes:
    """Each event's likelihood of H0 beside the posterior of all, with peaks scaled to 1.

    The other parameters are held at the likeliest draw. Of many events, up to 25 are shown, evenly
    through their list.
    """
    scan, draws = curve(idata, "H0_scan", name), np.ravel(scalar(idata, var_name))
    ax, nodes = axes(ax), scan[scan.dims[0]].values
    likelihoods = np.exp(scan.values - scan.values.max(axis=0))
    shown = slice(None, None, -(-scan.shape[1] // _MOST_EVENTS))
    lines = ax.plot(nodes, likelihoods[:, shown], color=GREY, linewidth=0.5, alpha=0.5)
    lines[0].set_label("single events")
    counts, edges = np.histogram(draws, 30)
    ax.stairs(counts / counts.max(), edges, color=BLUE, linewidth=2, zorder=3, label="all events")
    ax.set(xlabel=H0_LABEL, ylabel="relative probability", xlim=nodes[[0, -1]], ylim=(0, 1.05))
    legend(ax)
    return ax


def expansion_rate(idata: xr.DataTree, ax: Axes | None = None, *, name: str | None = None) -> Axes:
    """H(z) / (1 + z), which falls while the expansion speeds up."""
    H, ax = curve(idata, "expansion_rate", name), axes(ax)
    band(ax, H / (1 + H[H.dims[-1]]))
    ax.set(xlabel="redshift", ylabel=r"$H(z) / (1 + z)$ [km s$^{-1}$ Mpc$^{-1}$]")
    legend(ax)
    return ax


def equation_of_state(
    idata: xr.DataTree, ax: Axes | None = None, *, name: str | None = None
) -> Axes:
    """Dark energy's w(z)."""
    w, ax = curve(idata, "equation_of_state", name), axes(ax)
    band(ax, w)
    ax.axhline(-1, color=ORANGE, linestyle="--", label=r"$\Lambda$")
    ax.set(xlabel="redshift", ylabel="$w(z)$")
    legend(ax)
    return ax
