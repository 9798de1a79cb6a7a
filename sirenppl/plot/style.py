"""What the figures share: a journal column's width, and colours safe for the colour-blind."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from sirenppl.data.columns import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # Matplotlib is slow to import.

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#E69F00", "#009E73", "#777777"
H0_LABEL = r"$H_0$ [km s$^{-1}$ Mpc$^{-1}$]"


def axes(ax: Axes | None) -> Axes:
    from matplotlib import pyplot

    return ax or pyplot.subplots(figsize=(3.5, 2.8), layout="constrained")[1]


def band(ax: Axes, draws: xr.DataArray, label: str = "posterior", colour: str = BLUE) -> Array:
    """Draw the median and the 90% band along the last dimension. Returns the band's top."""
    nodes, rows = draws[draws.dims[-1]].values, draws.values.reshape(-1, draws.shape[-1])
    low, median, high = np.nanquantile(rows, [0.05, 0.5, 0.95], axis=0)
    ax.fill_between(nodes, low, high, color=colour, alpha=0.3, linewidth=0, label=f"{label}, 90%")
    ax.plot(nodes, median, color=colour)
    ax.set_xlim(nodes[0], nodes[-1])
    return high


def prior_band(ax: Axes, idata: xr.DataTree, posterior: xr.DataArray) -> None:
    """Outline the prior's 90% band of a curve, if the result has both."""
    if {"prior", "posterior"} <= set(idata.children) and posterior.name in idata["prior"]:
        draws = idata["prior"].dataset[posterior.name]
        low, high = np.nanquantile(np.concatenate(draws.values), [0.05, 0.95], axis=0)
        ax.plot(draws[draws.dims[-1]], low, ":", color=GREY, label="prior, 90%")
        ax.plot(draws[draws.dims[-1]], high, ":", color=GREY)


def legend(ax: Axes, title: str | None = None) -> None:
    """Above the axes, where it hides nothing."""
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0.1}
    spacing = {"handlelength": 1.2, "columnspacing": 0.9, "handletextpad": 0.4}
    ax.legend(
        ncols=3,
        title=title,
        title_fontsize="small",
        frameon=False,
        fontsize="small",
        **place,
        **spacing,
    )  # type: ignore[call-overload]
