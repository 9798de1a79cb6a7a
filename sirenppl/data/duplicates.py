"""Refusing an event that would be counted twice, whatever its names."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.data.copies import copied_maps, copied_measurements, copied_samples
from sirenppl.data.designations import designation
from sirenppl.data.localisations import Cone, SkyMap
from sirenppl.data.sky import FINEST_ORDER, cap_radius, pixel_of, pixels_near
from sirenppl.data.volumes import ErrorVolume, HostList

_MOST_SHOWN = 5
# More names than this of one day are a simulation's.
_MOST_IN_A_DAY = 20
_AGREEING_WIDTHS = 3
# Analyses with different waveforms differ by more than a light binary's error in ln(chirp mass).
_MASS_SYSTEMATIC = 0.01
_SKY_ORDER = 3
_SKY_PIXELS = 12 * 4**_SKY_ORDER
_SKY_SHIFT = 2 * (FINEST_ORDER - _SKY_ORDER)


class _Event(NamedTuple):
    likelihood: str
    name: str
    data: Any


type _Found = Iterator[tuple[int, int, str]]
"""The places of two events that are one, and how that is known."""


def refuse_duplicates(likelihoods: Mapping[str, Mapping[str, Any]]) -> None:
    """Raise a ValueError if one event appears twice, within a likelihood or across them.

    Two events are one if they have the same name, two names of one real event, or the same data.
    Where two names give only the same day, their masses, distances and directions decide.

    Parameters
    ----------
    likelihoods
        For each likelihood's name, its events by name: tables of samples, or localisations.

    Examples
    --------
    >>> near, far = Cone(45, 75, 10, 900, 0.1), Cone(45, 75, 10, 1200, 0.1)
    >>> refuse_duplicates({"dark": {"GW190521": far, "GW190521_074359": near}})
    >>> refuse_duplicates({"dark": {"a": near}, "bright": {"b": near}})  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: An event would be counted twice: 'a' in 'dark' and 'b' in 'bright' hold the same...
    """
    events = [
        _Event(likelihood, str(name), data)
        for likelihood, observed in likelihoods.items()
        for name, data in observed.items()
    ]
    reasons: dict[tuple[int, int], str] = {}
    for a, b, reason in itertools.chain(_same_name(events), _same_data(events), _same_day(events)):
        reasons.setdefault((min(a, b), max(a, b)), reason)
    if not reasons:
        return
    pairs = [
        " and ".join(f"{events[k].name!r} in {events[k].likelihood!r}" for k in pair) + f" {reason}"
        for pair, reason in sorted(reasons.items())[:_MOST_SHOWN]
    ]
    more = f"; and {len(reasons) - len(pairs):,} more pairs" if len(reasons) > len(pairs) else ""
    raise ValueError(
        f"An event would be counted twice: {'; '.join(pairs)}{more}. Keep one of each pair."
    )


def _same_name(events: list[_Event]) -> _Found:
    first: dict[str, int] = {}
    for place, event in enumerate(events):
        if first.setdefault(event.name, place) != place:
            yield first[event.name], place, "have the same name"


def _same_data(events: list[_Event]) -> _Found:
    searches: list[tuple[Any, Any]] = [
        (Mapping, copied_samples),
        (SkyMap, copied_maps),
        (Cone | ErrorVolume | HostList, copied_measurements),
    ]
    for kind, copies in searches:
        places = [place for place, event in enumerate(events) if isinstance(event.data, kind)]
        for a, b in copies([events[place].data for place in places]):
            yield places[a], places[b], "hold the same data"


def _same_day(events: list[_Event]) -> _Found:
    days = defaultdict(list)
    for place, event in enumerate(events):
        if found := designation(event.name):
            days[found.day].append((place, found))
    for named in days.values():
        if len(named) > _MOST_IN_A_DAY:
            continue
        for (a, first), (b, second) in itertools.combinations(named, 2):
            is_same = first.is_same_event(second)
            if is_same:
                yield a, b, "are two names of one event"
            elif is_same is None and _agree(events[a].data, events[b].data):
                hint = "if they are two events, give each its time, as in GW190521_074359"
                yield a, b, f"are of one day, and their data agree ({hint})"


def _agree(first: Any, second: Any) -> bool:
    """Whether two measurements can be of one merger, in all that both measure."""
    measured = [(_distance(first), _distance(second))]
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        masses = [name for name in ("mass_1", "mass_2") if name in first and name in second]
        measured += [(_log_mass(first, masses), _log_mass(second, masses))] if masses else []
    for (a, error_a), (b, error_b) in measured:
        if abs(a - b) > _AGREEING_WIDTHS * math.hypot(error_a, error_b):
            return False
    sky_a = _sky(first)
    sky_b = _sky(second)
    # The overlap is the odds of one direction against two independent ones.
    return sky_a is None or sky_b is None or bool(_SKY_PIXELS * sky_a @ sky_b > 1 - 1e-6)


def _distance(event: Any) -> tuple[float, float]:
    if isinstance(event, Mapping):
        return np.mean(event["luminosity_distance"]), np.std(event["luminosity_distance"])
    return event.measured_distance()


def _log_mass(table: Mapping[str, Array], masses: list[str]) -> tuple[float, float]:
    """Of the chirp mass, or of the primary's alone: the mean and the error."""
    values = np.array([table[name] for name in masses])
    log_mass = 0.6 * np.log(values.prod(axis=0)) - 0.2 * np.log(values.sum(axis=0))
    return log_mass.mean(), math.hypot(log_mass.std(), _MASS_SYSTEMATIC)


def _sky(event: Any) -> Array | None:
    """The probability in each coarse pixel, if the event has a direction."""
    if isinstance(event, SkyMap):
        shares = event.density * event.tiles.areas
        below = np.cumsum(shares)
        ends = np.column_stack(event.tiles).ravel()
        cumulative = np.column_stack([below - shares, below]).ravel()
        return np.diff(np.interp(np.arange(_SKY_PIXELS + 1) << _SKY_SHIFT, ends, cumulative))
    if isinstance(event, Cone):
        pixels = pixels_near(event.ra, event.dec, cap_radius(event.area), _SKY_ORDER, True)
    elif isinstance(event, ErrorVolume):
        radius = math.radians(_AGREEING_WIDTHS * np.trace(event.covariance[1:, 1:]) ** 0.5)
        pixels = pixels_near(event.ra, event.dec, radius, _SKY_ORDER, True)
    elif isinstance(event, Mapping) and "ra" in event and "dec" in event:
        pixels = pixel_of(np.degrees(event["ra"]), np.degrees(event["dec"])) >> _SKY_SHIFT
    else:
        return None
    return np.bincount(pixels, minlength=_SKY_PIXELS) / len(pixels)
