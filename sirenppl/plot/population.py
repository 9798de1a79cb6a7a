"""Figures of the mergers' population."""

import numpy as np
import xarray as xr

from sirenppl.inference.events import observed_and_predicted
from sirenppl.inference.groups import curve
from sirenppl.plot.style import ORANGE, Axes, axes, band, legend, prior_band

_DECADES = 5
_LABELS = {
    "distance": "luminosity distance [Mpc]",
    "mass_1": r"detector-frame $m_1$ [$M_\odot$]",
    "mass_2": r"detector-frame $m_2$ [$M_\odot$]",
}


def mass_spectrum(idata: xr.DataTree, ax: Axes | None = None, *, name: str | None = None) -> Axes:
    """The density of the primary's mass, with its prior."""
    spectrum, ax = curve(idata, "mass_spectrum", name), axes(ax)
    high = band(ax, spectrum)
    prior_band(ax, idata, spectrum)
    ax.set(xscale="log", yscale="log", ylim=2 * high.max() * np.array([10.0**-_DECADES, 1]))
    ax.set(xlabel=r"source-frame $m_1$ [$M_\odot$]", ylabel=r"$p(m_1)$ [$M_\odot^{-1}$]")
    _plain_log_ticks(ax)
    legend(ax)
    return ax


def rate(idata: xr.DataTree, ax: Axes | None = None, *, name: str | None = None) -> Axes:
    """The merger rate against redshift: absolute if the injections have an observing time."""
    evolution, ax = curve(idata, "rate_evolution", name), axes(ax)
    label = str(evolution.name).replace("rate_evolution", "local_rate")
    if "posterior" in idata.children and label in idata["posterior"]:
        band(ax, evolution * idata["posterior"].dataset[label])
        ax.set_ylabel(r"merger rate [Gpc$^{-3}$ yr$^{-1}$]")
    else:
        band(ax, evolution)
        ax.set_ylabel("merger rate over today's")
    ax.set(xlabel="redshift", yscale="log")
    legend(ax)
    return ax


def predictive_check(
    idata: xr.DataTree,
    ax: Axes | None = None,
    *,
    quantity: str = "distance",
    name: str | None = None,
) -> Axes:
    """The events' cumulative distribution, and that of as many mergers predicted by the fit.

    `quantity` is "distance", "mass_1" or "mass_2". The bands overlap where the model fits.
    """
    if quantity not in _LABELS:
        raise ValueError(f"quantity must be one of {list(_LABELS)}, got {quantity!r}.")
    name = str(curve(idata, quantity, name, ("predicted",)).name).removesuffix(f"_{quantity}")
    ax, (observed, nodes, below) = axes(ax), observed_and_predicted(idata, name, quantity)
    levels = np.random.default_rng(0).random(observed.shape)
    predicted = np.array([np.interp(u, b, nodes) for u, b in zip(levels, below, strict=True)])
    least, most = np.quantile([observed, predicted], [0.001, 0.999])
    x = np.geomspace(least, most, 200)
    for label, values, options in (("predicted", predicted, [ORANGE]), ("events", observed, [])):
        shares = np.array([np.searchsorted(np.sort(row), x) for row in values]) / values.shape[1]
        band(ax, xr.DataArray(shares, {"x": x}, ("sample", "x")), label, *options)
    ax.lines[-2].set_linestyle("--")
    ax.set(xlabel=_LABELS[quantity], ylabel="cumulative share", xscale="log", ylim=(0, 1.02))
    _plain_log_ticks(ax)
    legend(ax)
    return ax


def _plain_log_ticks(ax: Axes) -> None:
    from matplotlib import ticker

    decades = np.log10(ax.get_xlim()[1] / ax.get_xlim()[0])
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 2 else (1,)))
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
