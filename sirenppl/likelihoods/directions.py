"""Where on the sky the events lie, beside where the selection expects them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from sirenppl.data.columns import Array
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Cone, SkyMap
from sirenppl.data.sky import FINEST_ORDER, deproject, direction_of, pixel_of, tangent_axes
from sirenppl.data.volumes import ErrorVolume
from sirenppl.hosts.hosts import Hosts
from sirenppl.hosts.sky_zones import SkyZones
from sirenppl.likelihoods.smoothing import euclidean_weights
from sirenppl.selection import Selection

_DRAWS_PER_EVENT = 128
_EXPECTED_DRAWS = 20_000
_ORDERS = range(4)
# Galaxies cluster and the antenna pattern is uneven, so a smaller excess says nothing.
_LEAST_EXCESS = 0.2


class Concentration(NamedTuple):
    """The part of the sky whose excess of events is the least probable."""

    p: float
    observed: float
    expected: float
    """The shares of the events that it holds, and that it should hold."""


def zones_of(
    events: Iterable[Any], selection: Selection | Injections, hosts: Hosts | None
) -> tuple[SkyZones, dict[str, float]]:
    """The sky over which these events' beta runs, and diagnostics of their directions there."""
    zones = SkyZones(selection)
    if hosts is None:
        return zones, {}
    draws = sky_draws(events)
    zones.spill = spill(draws, zones, hosts)
    found = concentration(draws, zones, hosts)
    return zones, {f"direction_{label}": value for label, value in found._asdict().items()}


def sky_draws(events: Iterable[Any]) -> Array:
    """(event, draw) finest pixels from the localisations. Events without one are left out."""
    rng = np.random.default_rng(0)
    located = [event for event in events if not isinstance(event, dict) or "ra" in event]
    pixels = [_draws_from(event, rng) for event in located]
    return np.array(pixels, np.int64).reshape(-1, _DRAWS_PER_EVENT)


def spill(draws: Array, zones: SkyZones, hosts: Hosts) -> float:
    """The share of the events' probability outside both the footprint and the survey."""
    is_unsurveyed = hosts.survey.at(draws)[0] == 0
    return float(np.sum(is_unsurveyed & (zones.zone_of(draws) < 0)) / max(draws.size, 1))


def concentration(draws: Array, zones: SkyZones, hosts: Hosts) -> Concentration:
    """Whether too many events lie in the survey, or in any other part of the sky.

    Each region has a binomial tail probability, times the number of regions like it.
    """
    if not len(draws):
        return Concentration(1.0, 0.0, 0.0)
    is_inside = zones.zone_of(draws) >= 0
    pixels = draws[np.arange(len(draws)), is_inside.argmax(axis=1)]
    expected = zones.expected_pixels(hosts, _EXPECTED_DRAWS, np.random.default_rng(0))
    regions = [
        (np.sum(~is_inside.any(axis=1)), 0, 0.0),
        (*(np.sum(hosts.survey.at(found)[0] > 0) for found in (pixels, expected)), 0.0),
        *_fullest_pixels(pixels[is_inside.any(axis=1)], expected),
    ]
    counts, predicted, log_trials = np.array(regions, float).T
    shares = (predicted + 1) / (_EXPECTED_DRAWS + 1)
    observed = counts / len(draws)
    tails = special.bdtrc(counts - 1, len(draws), shares).clip(1e-300)
    log_p = np.log(tails * (len(_ORDERS) + 2)) + log_trials
    log_p = np.where(observed - shares > _LEAST_EXCESS, log_p.clip(max=0), 0)
    worst = log_p.argmin()
    return Concentration(np.exp(log_p[worst]), observed[worst], shares[worst])


def _fullest_pixels(observed: Array, expected: Array) -> Iterator[tuple[int, int, float]]:
    """For sets of pixels, the fullest first: both counts, and ln of the number of such sets."""
    for order in _ORDERS:
        counts, predicted = (
            np.bincount(finest >> 2 * (FINEST_ORDER - order), minlength=12 * 4**order)
            for finest in (observed, expected)
        )
        ranked = np.argsort(-counts / (predicted + 1))[: np.count_nonzero(counts)]
        available = np.count_nonzero(counts + predicted)
        sizes = np.arange(1, len(ranked) + 1)
        log_sets = np.log(special.binom(available, sizes) * len(sizes))
        yield from zip(counts[ranked].cumsum(), predicted[ranked].cumsum(), log_sets, strict=True)


def _draws_from(event: Any, rng: np.random.Generator) -> Array:
    if isinstance(event, Cone):
        return np.full(_DRAWS_PER_EVENT, pixel_of(event.ra, event.dec))
    if isinstance(event, ErrorVolume):
        root = np.linalg.cholesky(event.covariance[1:, 1:])
        offsets = np.radians(rng.normal(size=(_DRAWS_PER_EVENT, 2)) @ root.T)
        return pixel_of(*direction_of(deproject(offsets, tangent_axes(event.ra, event.dec))))
    is_map = isinstance(event, SkyMap)
    weights = event.density * event.tiles.areas if is_map else euclidean_weights(event)
    rows = rng.choice(len(weights), _DRAWS_PER_EVENT, p=weights / weights.sum())
    if is_map:
        return rng.integers(event.tiles.start[rows], event.tiles.stop[rows])
    return pixel_of(np.degrees(event["ra"][rows]), np.degrees(event["dec"][rows]))
