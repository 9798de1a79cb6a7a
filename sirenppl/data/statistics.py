"""What the searches say of a signal: its SNR, its false-alarm rate and its observing run."""

from typing import Any

import numpy as np

from sirenppl.data.columns import Columns, column_names, require, take_columns
from sirenppl.data.runs import run_numbers

STATISTICS = {"snr": None, "optimal_snr": None, "far": "1/yr", "run": None}


def statistic_columns(table: Any, count: int, owner: str) -> Columns:
    """Those of the columns `STATISTICS` that a table has. NaN marks a missing value."""
    present = {}
    for label in column_names(table, owner):
        if (name := str(label).strip().lower()) == "run":
            try:
                present[label] = run_numbers(table[label])
            except ValueError as error:
                raise ValueError(f"{owner}: in the column {label!r}, {error}") from error
        elif name in STATISTICS:
            present[label] = table[label]
    columns = take_columns(present, STATISTICS, (), owner, allow_gaps=True)
    for name, values in columns.items():
        if len(values) != count:
            raise ValueError(f"{owner}: the columns {name!r} and 'prior' differ in length.")
        require(~(values < 0), values, f"{owner}: {name!r} is negative")
    return {name: values for name, values in columns.items() if not np.isnan(values).all()}
