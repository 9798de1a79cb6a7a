"""The threshold of detection, which events and injections must share."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sirenppl.data.calls import list_names
from sirenppl.data.columns import Array, number
from sirenppl.data.neighbours import is_impossible
from sirenppl.data.runs import run_number, runs_overlap

if TYPE_CHECKING:
    from sirenppl.data.events import Events
    from sirenppl.data.injections import Injections

# Published false-alarm rates have two digits.
_FAR_ROUNDING = 1.05
# An event's SNR may be from parameter estimation, which differs from a search's by about 1.
_SNR_SLACK = 1.5
# Injections found by their FAR may list an SNR without noise, which reaches lower still.
_SEARCH_SNR_SLACK = 2.5
_FAR_SLACK = 3.0
_SHARE_JUST_BELOW = 0.2
_ROWS_TO_SHOW_AN_EDGE = 1000
_REMEDY = "Cut both alike with sp.cut(events, injections, {}=...)."


class Threshold(NamedTuple):
    """What a signal needed in order to count as detected.

    Each of the two applies to the runs whose injections have that statistic. In the LVK's
    cumulative files, `snr` applies to the semi-analytic injections of O1 and O2, and `far` to the
    others.

    Parameters
    ----------
    snr
        The lowest observed signal-to-noise ratio of the network.
    far
        The highest false-alarm rate, per year.

    Examples
    --------
    >>> print(Threshold(snr=10, far=0.25))
    SNR above 10 and FAR below 0.25 per year
    """

    snr: float | None = None
    far: float | None = None

    def __str__(self) -> str:
        snr = [] if self.snr is None else [f"SNR above {self.snr:g}"]
        far = [] if self.far is None else [f"FAR below {self.far:g} per year"]
        return " and ".join(snr + far)


def checked_threshold(threshold: Any) -> Threshold | None:
    """With plain numbers, or None if it states nothing."""
    if threshold is None:
        return None
    if not isinstance(threshold, Threshold):
        raise TypeError(f"threshold must be an sp.Threshold(snr=, far=), got {threshold!r}.")
    snr = None if threshold.snr is None else number(threshold.snr, "snr", None, 1, 1e4)
    far = None if threshold.far is None else number(threshold.far, "far", "1/yr", 1e-12, 1e6)
    return None if snr is None and far is None else Threshold(snr, far)


def merged_threshold(first: Threshold | None, second: Threshold | None) -> Threshold | None:
    """That of two runs together, of which one may be judged by SNR and the other by FAR."""
    if first is None or second is None:
        return None
    if any(a and b and not math.isclose(a, b) for a, b in zip(first, second, strict=True)):
        raise ValueError(
            f"One set has {first}, and the other {second}. Bring each run's events and injections "
            "to one threshold with sp.cut, then merge them."
        )
    return Threshold(first.snr or second.snr, first.far or second.far)


def statistic(injections: "Injections", name: str) -> Array:
    """NaN throughout if they lack it."""
    return injections.table.get(name, np.broadcast_to(np.nan, len(injections)))


def snr_stands_in(injections: "Injections") -> bool:
    """Whether their threshold on the SNR is only for those without a false-alarm rate."""
    lowest = (injections.threshold or Threshold()).snr or 0
    has_gaps = np.isnan(statistic(injections, "far")).any()
    return bool(has_gaps or not (statistic(injections, "snr") >= lowest).all())


def judged_by_snr(events: "Events", injections: "Injections") -> list[str]:
    """The events of the runs whose injections have an observed SNR."""
    has_snr = ~np.isnan(statistic(injections, "snr"))
    if has_snr.all() or not has_snr.any():
        return list(events) if has_snr.all() else []
    runs = injections.select(has_snr).runs
    return [
        name
        for name in events
        if name in events.run and any(runs_overlap(events.run[name], run) for run in runs)
    ]


def require_same_threshold(events: "Events", injections: "Injections") -> None:
    """Raise a ValueError if the two are known to have been selected differently."""
    _require_same_record(events.threshold, injections)
    _require_same_runs(events, injections)
    _require_events_pass_far(events, injections)
    _require_events_pass_snr(events, injections)
    _require_quiet_events(events, injections)


def _require_same_record(ours: Threshold | None, injections: "Injections") -> None:
    if ours is None or (theirs := injections.threshold) is None:
        return
    if ours.far and theirs.far and not ours.snr and snr_stands_in(injections):
        theirs = Threshold(far=theirs.far)
    for name, mine, other in zip(Threshold._fields, ours, theirs, strict=True):
        if not math.isclose(mine or 0, other or 0):
            raise ValueError(
                f"The events were selected with {ours}, but the injections with "
                f"{injections.threshold}. This biases the fit. {_REMEDY.format(name)}"
            )


def _require_same_runs(events: "Events", injections: "Injections") -> None:
    numbers = statistic(injections, "run")
    if not events.run or np.isnan(numbers).any():
        return
    runs = injections.runs
    covering = {
        name: [run for run in runs if runs_overlap(run, own)] for name, own in events.run.items()
    }
    if outside := [f"{name} ({events.run[name]})" for name in covering if not covering[name]]:
        raise ValueError(
            f"The injections are of {', '.join(runs)}, but these events are from other runs: "
            f"{list_names(outside)}. Add those runs with injections.merge, or drop the events."
        )
    unseen = [run for run in runs if not any(run in own for own in covering.values())]
    if unseen and len(events.run) == len(events):
        is_seen = ~np.isin(numbers, [run_number(run) for run in unseen])
        if is_impossible(events, injections.table, is_seen):
            raise ValueError(
                f"None of the {len(events)} events is from {', '.join(unseen)}, where the "
                "injections expect many. Add those events, or keep the injections of the other "
                "runs, as in injections.select(injections['run'] < 4)."
            )


def _edge(injections: "Injections", name: str, extreme: Callable[[Array], Any]) -> float | None:
    """Where the injections' own values end, if there are enough of them to show it."""
    values = statistic(injections, name)
    values = values[~np.isnan(values)]
    return float(extreme(values)) if len(values) >= _ROWS_TO_SHOW_AN_EDGE else None


def _require_events_pass_far(events: "Events", injections: "Injections") -> None:
    recorded = (injections.threshold or Threshold()).far
    if not events.far or not (limit := recorded or _edge(injections, "far", np.max)):
        return
    highest = limit * (_FAR_ROUNDING if recorded else _FAR_SLACK)
    if failing := [f"{name} ({far:g})" for name, far in events.far.items() if far > highest]:
        raise ValueError(
            f"The injections have a FAR below {limit:.3g} per year, but these events do not: "
            f"{list_names(failing)}. {_REMEDY.format('far')}"
        )


def _require_events_pass_snr(events: "Events", injections: "Injections") -> None:
    threshold = injections.threshold or Threshold()
    if not events.snr or not (limit := threshold.snr or _edge(injections, "snr", np.min)):
        return
    is_by_far = threshold.far or "far" in injections.table
    judged = judged_by_snr(events, injections) if is_by_far else list(events)
    # The LVK choose the events of O1 and O2 by FAR, and their injections by SNR.
    judged = [name for name in judged if not (is_by_far and name in events.far)]
    below = {name: events.snr[name] for name in judged if events.snr.get(name, limit) < limit}
    are_many = len(below) > max(5, _SHARE_JUST_BELOW * len(judged))
    if are_many or min(below.values(), default=limit) < limit - _SNR_SLACK:
        failing = [f"{name} ({snr:.3g})" for name, snr in below.items()]
        raise ValueError(
            f"The injections have an SNR above {limit:.3g}, but {len(below)} events do not: "
            f"{list_names(failing)}. {_REMEDY.format('snr')}"
        )


def _require_quiet_events(events: "Events", injections: "Injections") -> None:
    """Refuse events that are all louder than the injections at their masses and distances."""
    table = injections.table
    if "snr" in table and len(events.snr) == len(events):
        quietest = min(events.snr.values())
        slack = _SEARCH_SNR_SLACK if "far" in table else _SNR_SLACK
        if is_impossible(events, table, ~(table["snr"] < quietest - slack)):
            raise ValueError(
                f"All {len(events)} events have an SNR above {quietest:.3g}, but many injections "
                f"like them are quieter, down to {np.nanmin(table['snr']):.3g}: the events had a "
                f"higher threshold. {_REMEDY.format('snr')}"
            )
    if "far" in table and len(events.far) == len(events):
        largest = max(events.far.values())
        if is_impossible(events, table, ~(table["far"] > largest * _FAR_SLACK)):
            raise ValueError(
                f"All {len(events)} events have a FAR below {largest:.3g} per year, but many "
                f"injections like them have more, up to {np.nanmax(table['far']):.3g}: the events "
                f"had a tighter threshold. {_REMEDY.format('far')}"
            )
