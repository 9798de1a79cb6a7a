"""Cutting events and injections at one threshold."""

import math

import numpy as np

from sirenppl.data.calls import checked_call, list_names, require_type
from sirenppl.data.columns import Array
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.data.thresholds import (
    Threshold,
    checked_threshold,
    judged_by_snr,
    snr_stands_in,
    statistic,
)


@checked_call
def cut(
    events: Events, injections: Injections, snr: float | None = None, far: float | None = None
) -> tuple[Events, Injections]:
    """Cut events and injections at one threshold, which both then record.

    Semi-analytic injections have no false-alarm rate, so their SNR stands in for it. In runs whose
    injections have a false-alarm rate but no observed SNR, `far` alone cuts both.

    Parameters
    ----------
    events, injections
        They need the values that are cut on. A cut cannot be looser than an earlier one.
    snr
        The lowest observed signal-to-noise ratio.
    far
        The highest false-alarm rate, per year.

    Examples
    --------
    >>> import sirenppl as sp
    >>> table = {"mass_1": [9, 8], "luminosity_distance": [90, 80], "prior": [1, 1]}
    >>> events = sp.Events({"a": table, "b": table}, snr={"a": 9, "b": 14})
    >>> events, injections = cut(events, sp.Injections(table | {"snr": [8, 13]}, 50), snr=12)
    >>> list(events), injections
    (['b'], <Injections: 1 found of 50, SNR above 12>)
    """
    require_type("events", events, Events)
    require_type("injections", injections, Injections)
    if (asked := checked_threshold(Threshold(snr, far))) is None:
        raise ValueError("cut: give snr=, far= or both.")
    threshold = _tightest(asked, events=events.threshold, injections=injections.threshold)
    is_by_snr = asked.snr or (events.threshold and events.threshold.snr)
    # What applies to the events, and to the injections that have a false-alarm rate.
    shared = (
        threshold if is_by_snr or not snr_stands_in(injections) else Threshold(far=threshold.far)
    )
    rows = _passing_injections(injections, asked, threshold, shared)
    names = _passing_events(events, injections, asked, shared)
    if not names or not rows.any():
        raise ValueError(f"No {'injection' if names else 'event'} has {threshold}.")
    kept = events.select(names)
    kept.threshold = shared
    found = injections.select(rows)
    found.threshold = threshold
    return kept, found


def cut_injections(injections: Injections, asked: Threshold) -> Injections:
    """The injections' half of `cut`."""
    threshold = _tightest(asked, injections=injections.threshold)
    if threshold == injections.threshold:
        return injections
    if not (rows := _passing_injections(injections, asked, threshold, asked)).any():
        raise ValueError(f"No injection has {threshold}.")
    kept = injections.select(rows)
    kept.threshold = threshold
    return kept


def _tightest(asked: Threshold, **earlier: Threshold | None) -> Threshold:
    known = {owner: threshold for owner, threshold in earlier.items() if threshold}
    for owner, (snr, far) in known.items():
        if (asked.snr and snr and asked.snr < snr) or (asked.far and far and asked.far > far):
            raise ValueError(
                f"The {owner} were already cut at {known[owner]}, so those that {asked} would add "
                "are gone. Cut at least as tightly, or read them again."
            )
    every = [asked, *known.values()]
    return Threshold(
        max((t.snr for t in every if t.snr), default=None),
        min((t.far for t in every if t.far), default=None),
    )


def _passing_injections(
    injections: Injections, asked: Threshold, threshold: Threshold, shared: Threshold
) -> Array:
    snr = statistic(injections, "snr")
    far = statistic(injections, "far")
    if asked.far and np.isnan(far).all():
        raise ValueError("The injections have no column 'far', so they cannot be cut by it.")
    is_judged = ~np.isnan(far) if asked.far else np.zeros(len(far), bool)
    if asked.far and not threshold.snr and not is_judged.all():
        raise ValueError(
            f"{np.sum(~is_judged):,} injections have no false-alarm rate, as semi-analytic ones "
            "do. Also give snr=, which stands in for it; the LVK use 10."
        )
    lacking = ~is_judged & np.isnan(snr)
    if lacking.any() or (asked.snr and np.isnan(snr).all()):
        raise ValueError(
            f"{np.isnan(snr).sum():,} of the injections have no observed SNR, the column 'snr'. An "
            "optimal SNR lacks the noise that an event's has. Cut by far= alone."
        )
    lowest = np.where(np.isnan(far), threshold.snr or 0, shared.snr or 0)
    return ~(snr < lowest) & ~(far > (threshold.far or math.inf))


def _passing_events(
    events: Events, injections: Injections, asked: Threshold, threshold: Threshold
) -> list[str]:
    by_snr = judged_by_snr(events, injections) if threshold.snr else []
    for name, judged in (("snr", by_snr), ("far", list(events))):
        lacking = [event for event in judged if event not in getattr(events, name)]
        if lacking and getattr(asked, name):
            raise ValueError(
                f"The events {list_names(lacking)} have no {name}. Give it with "
                f"sp.Events(events, {name}=...) or sp.read_events(..., catalogue=...)."
            )
    quiet = {name for name in by_snr if events.snr.get(name, math.inf) < (threshold.snr or 0)}
    doubtful = {name for name, far in events.far.items() if far > (threshold.far or math.inf)}
    return [name for name in events if name not in quiet | doubtful]
