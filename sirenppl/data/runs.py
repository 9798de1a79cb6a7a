"""The LVK's observing runs: their names, the numbers that stand for them, and their times."""

import re
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from sirenppl.data.columns import Array

# O3a is 3.1 and O4b is 4.2, so that a table holds only numbers and runs sort by time.
_NAME = re.compile(r"o([1-9]\d?)([a-h]?)")
_DATED_EVENT = re.compile(r"(?:GW|S)(\d{6})(?!\d)")
_GPS_EPOCH = datetime(1980, 1, 6)
_DAY_S = 86_400
EARLY_RUNS = "O1+O2"
"""The semi-analytic injections of a cumulative file, which does not tell these two apart."""
_EARLY_NUMBER = 1.9
GPS_SPANS = {
    "O1": (1126051217, 1137254417),
    "O2": (1164556817, 1187733618),
    "O3a": (1238166018, 1253977218),
    "O3b": (1256655618, 1269363618),
    "O4a": (1368975618, 1389456018),
    "O4b": (1396969218, 1422118818),
}


def run_number(run: Any) -> float:
    """The number of a run that is given by name or by number.

    >>> run_number("O3"), run_number(b"o4b"), run_number(4.1)
    (3.0, 4.2, 4.1)
    """
    text = (run.decode() if isinstance(run, bytes) else str(run)).strip().lower()
    if text == EARLY_RUNS.lower():
        return _EARLY_NUMBER
    if named := _NAME.fullmatch(text):
        part = ord(named[2]) - ord("a") + 1 if named[2] else 0
        return (10 * int(named[1]) + part) / 10
    if re.fullmatch(r"[1-9]\d?(\.\d*)?", text):
        return round(float(text), 1)
    raise ValueError(f"the run {text[:40]!r} is no name such as 'O3' or 'O4a', nor its number.")


def run_name(run: Any) -> str:
    """The inverse of `run_number`."""
    if run_number(run) == _EARLY_NUMBER:
        return EARLY_RUNS
    whole, part = divmod(round(10 * run_number(run)), 10)
    return f"O{whole}" + (chr(ord("a") + part - 1) if part else "")


def run_numbers(column: Any) -> Array:
    """Of a column of names or numbers. A missing run is NaN."""
    values = np.asarray(column)
    if values.dtype.kind in "iuf":
        values = values.astype(float)
    rows, distinct = pd.factorize(values)
    return np.array([*map(run_number, distinct), np.nan])[rows]


def runs_overlap(first: str, second: str) -> bool:
    """Whether two runs share any time, as O3 and O3b do."""
    numbers = run_number(first), run_number(second)
    if _EARLY_NUMBER in numbers:
        return max(numbers) < 3
    return numbers[0] == numbers[1] or (int(max(numbers)) == min(numbers))


def runs_at(gps: Array, margin: float = 0) -> Array:
    """The numbers of the runs at these times, and NaN outside all of them."""
    numbers = np.full(np.shape(gps), np.nan)
    for name, (start, end) in GPS_SPANS.items():
        numbers[(gps >= start - margin) & (gps <= end + margin)] = run_number(name)
    return numbers


def run_of_event(name: str) -> str | None:
    """The run in which the date of an event's name lies.

    >>> run_of_event("GW190521_074359"), run_of_event("sim007")
    ('O3a', None)
    """
    dated = _DATED_EVENT.match(name)
    try:
        day = datetime.strptime(dated[1] if dated else "", "%y%m%d")
    except ValueError:
        return None
    noon = (day + timedelta(hours=12) - _GPS_EPOCH).total_seconds()
    (number,) = runs_at(np.array([noon]), margin=_DAY_S / 2)
    return None if np.isnan(number) else run_name(number)
