"""Figures of events among their galaxies."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sirenppl.data import sky
from sirenppl.data.calls import list_names
from sirenppl.data.columns import Array
from sirenppl.data.localisations import Cone, SkyMap
from sirenppl.data.volumes import ErrorVolume
from sirenppl.inference.groups import curve, stored
from sirenppl.likelihoods.smoothing import sky_kernel
from sirenppl.plot.style import BLUE, GREY, ORANGE, Axes, axes, band, legend

_MOST_EVENTS, _MOST_HOSTS, _MOST_GALAXIES = 30, 30, 3000
_LARGEST_DOT = 60
_PIXELS = 300


def completeness(idata: xr.DataTree, ax: Axes | None = None, *, name: str | None = None) -> Axes:
    """The catalogued share of the hosts against redshift, over the catalogue's footprint."""
    share, ax = curve(idata, "completeness", name), axes(ax)
    band(ax, share)
    ax.set(xlabel="redshift", ylabel="completeness", ylim=(0, 1.05))
    return ax


def distance_redshift(
    idata: xr.DataTree,
    ax: Axes | None = None,
    *,
    name: str | None = None,
    hosts: Mapping[str, pd.DataFrame] | None = None,
) -> Axes:
    """The fitted distance against redshift, and events at their measured distances.

    Each event's dots are draws of its host's redshift, for up to 30 events. With `hosts`, tables of
    `host_probabilities` by event, they are those events' galaxies, with areas by probability.
    """
    relation, events, ax = curve(idata, "relation", name), stored(idata, "events"), axes(ax)
    name = str(relation.name).removesuffix("_relation")
    band(ax, relation)
    ranked = events[f"{name}_measured_distance"].to_series().sort_values().index
    for event in hosts or ranked[:: -(-len(ranked) // _MOST_EVENTS)]:
        own = _of_event(idata, event)
        z, sizes = own["z"].values[:_MOST_HOSTS], np.array(3)
        if hosts:
            top = hosts[event].nlargest(_MOST_HOSTS, "probability")
            z, sizes = top["z"].to_numpy(), _LARGEST_DOT * top["probability"].to_numpy() ** 0.5
        distance, error = own["measured_distance"].item(), own["distance_error"].item()
        dots = ax.scatter(z, np.full(len(z), distance), sizes, ORANGE, linewidths=0, alpha=0.7)
        ax.errorbar(np.median(own["z"]), distance, error, color=GREY, linewidth=0.6)
    dots.set_label("candidate hosts")
    ax.set(xlabel="redshift", ylabel="distance [Mpc]", ylim=0)
    legend(ax)
    return ax


def line_of_sight(idata: xr.DataTree, event: str, ax: Axes | None = None) -> Axes:
    """The mergers' redshift density towards an event, and the event's own redshift posterior.

    It is shown as the likelihood sees it, at about the resolution of the event's distance. Each
    peak is scaled to 1.
    """
    own, ax = _of_event(idata, event), axes(ax)
    if "sight_z" in own:
        z, missing, catalogued = (own[k].values for k in ("sight_z", "missing", "catalogued"))
        shown = z <= np.median(own["z"]) + 8 * np.std(own["z"].values) + np.ptp(z) / 20
        peak = np.max((missing + catalogued)[shown])
        parts = {"missing": (missing, GREY), "catalogued": (catalogued, ORANGE)}
        if parts := {label: part for label, part in parts.items() if part[0].any()}:
            heights, colours = zip(*parts.values(), strict=True)
            ax.stackplot(z, np.array(heights) / peak, colors=colours, labels=parts, alpha=0.6)
        ax.set_xlim(z[shown][[0, -1]])
    counts, edges = np.histogram(own["z"], "sturges")
    ax.stairs(counts / counts.max(), edges, color=BLUE, linewidth=1.5, label=event)
    ax.set(xlabel="redshift", ylabel="relative density", ylim=(0, 1.05))
    legend(ax)
    return ax


def sky_map(localisation: Any, galaxies: Any = None, ax: Axes | None = None) -> Axes:
    """The 50% and 90% regions of a map, an error volume or samples, or a cone, with its galaxies.

    `galaxies` is a catalogue, or a table of `host_probabilities`, whose likeliest hosts stand out.
    Up to 3,000 are drawn.
    """
    (tiles, density), ax = _sky_density(localisation), axes(ax)
    ranked = np.argsort(-density)
    enclosed = np.cumsum((density * tiles.areas)[ranked])
    inner = ranked[: np.searchsorted(enclosed, 0.99 * enclosed[-1]) + 1]
    ra, dec = sky.centre_of((tiles.start + tiles.stop)[inner] // 2, sky.FINEST_ORDER)
    middle = sky.direction_of(sky.unit_vectors(ra, dec).mean(axis=0))[0]

    def unwrapped(ra: Any) -> Array:
        return (np.asarray(ra) - middle + 180) % 360 - 180 + middle

    margin = 0.08 * np.ptp(dec) + np.degrees(tiles.areas[inner].max() ** 0.5)
    squeeze = max(math.cos(math.radians(dec.mean())), 0.05)
    ends = unwrapped(ra).min() - margin / squeeze, unwrapped(ra).max() + margin / squeeze
    x = np.linspace(max(ends[0], middle - 180), min(ends[1], middle + 180), _PIXELS)
    y = np.linspace(max(dec.min() - margin, -90), min(dec.max() + margin, 90), _PIXELS)
    tile = tiles.holding(sky.pixel_of(*np.meshgrid(x % 360, y)).ravel()).reshape(_PIXELS, _PIXELS)
    image = np.where(tile >= 0, density[tile], 0)
    for level in [1.0] if isinstance(localisation, Cone) else [0.9, 0.5]:
        least = density[ranked][np.searchsorted(enclosed, level * enclosed[-1])] * (1 - 1e-9)
        ax.contourf(x, y, image, [least, np.inf], colors=BLUE, alpha=0.22)
    ax.fill([], [], color=BLUE, alpha=0.3, label="cone" if level == 1 else "50%, 90%")
    if galaxies is not None:
        _scatter_galaxies(ax, unwrapped(galaxies["ra"]), galaxies, x, y)
    ax.set(xlabel="right ascension [deg]", ylabel="declination [deg]")
    ax.set(xlim=x[[-1, 0]], ylim=y[[0, -1]])
    ax.xaxis.set_major_formatter(lambda value, _: f"{round(value % 360, 6):g}")
    ax.locator_params(nbins=5)
    legend(ax)
    return ax


def _scatter_galaxies(ax: Axes, ra: Array, galaxies: Any, x: Array, y: Array) -> None:
    dec = np.asarray(galaxies["dec"])
    rows = np.flatnonzero((ra >= x[0]) & (ra <= x[-1]) & (dec >= y[0]) & (dec <= y[-1]))
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_GALAXIES]
    ax.scatter(ra[rows], dec[rows], 1.5, GREY, linewidths=0, label="galaxies")
    if isinstance(galaxies, pd.DataFrame) and "probability" in galaxies:
        chances = galaxies["probability"].to_numpy()
        top = np.argsort(-chances)[:_MOST_HOSTS]
        sizes = _LARGEST_DOT * chances[top] / chances.max()
        style = {"edgecolors": "black", "linewidths": 0.4, "label": "likeliest hosts"}
        ax.scatter(ra[top], dec[top], sizes, ORANGE, **style)  # type: ignore[arg-type]


def _sky_density(event: Any) -> tuple[sky.Tiles, Array]:
    if isinstance(event, SkyMap):
        return event.tiles, event.density
    if isinstance(event, Mapping):
        kernel = sky_kernel(dict(event))
        return kernel.tiles, kernel.density @ np.bincount(kernel.anchor)
    if not isinstance(event, Cone | ErrorVolume):
        raise TypeError(f"Give one event's map, cone, error volume or samples, not {event!r}.")
    if isinstance(event, Cone):
        radius = narrowest = sky.cap_radius(event.area)
    else:
        narrowest, radius = 4 * np.radians(np.linalg.eigvalsh(event.covariance[1:, 1:]) ** 0.5)
    order = sky.order_for(max(narrowest / 100, radius / 400))
    pixels = sky.pixels_near(event.ra, event.dec, radius, order, inclusive=False)
    if isinstance(event, Cone):
        return sky.Tiles.of(pixels, order), np.ones(len(pixels))
    frame = sky.tangent_axes(event.ra, event.dec)
    offsets = np.degrees(sky.unit_vectors(*sky.centre_of(pixels, order)) @ frame[1:].T)
    squares = np.sum(offsets @ np.linalg.inv(event.covariance[1:, 1:]) * offsets, axis=1)
    return sky.Tiles.of(pixels, order), np.exp(-squares / 2)


def _of_event(idata: xr.DataTree, event: str) -> dict[str, xr.DataArray]:
    """What the group `events` holds of one event, without the likelihood's name."""
    events, known = stored(idata, "events"), []
    for dimension in (str(k) for k in events.coords if str(k).endswith("_event")):
        known += list(events[dimension].values)
        if event in known:
            prefix = dimension.removesuffix("event")
            own = {k: v for k, v in events.items() if dimension in v.dims}
            return {str(k).removeprefix(prefix): v.sel({dimension: event}) for k, v in own.items()}
    raise ValueError(f"There is no event {event!r}, only {list_names(known)}.")
