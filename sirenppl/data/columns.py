"""Named columns out of any kind of table, in the package's units, and their checks."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Columns = dict[str, Array]

MAX_ROWS = 500_000_000
BINARY_UNITS = {
    "mass_1": "solMass",
    "mass_2": "solMass",
    "luminosity_distance": "Mpc",
    "prior": None,
    "ra": "rad",
    "dec": "rad",
}
WEIGHTS = re.compile(r".*weight.*|(.*_)?(log|ln)?_?(w|wt|wts|wgt)")
"""The names that weights go by, in lower case."""
BINARY_REQUIRED = ("mass_1", "luminosity_distance", "prior")
# Single-precision files round an equal-mass binary's m2 to just above its m1.
_ROUNDING = 1e-6


def in_unit(value: Any, unit: str | None, what: str) -> Any:
    """Convert an astropy quantity or column to `unit`; leave anything else as it is."""
    if getattr(value, "unit", None) is None or unit is None:
        return value
    try:
        return np.asanyarray(getattr(value, "value", value)) * value.unit.to(unit)
    except ValueError as error:
        raise ValueError(f"{what} is in {value.unit}, which is not a unit of {unit!r}.") from error


def number(value: Any, what: str, unit: str | None, low: float, high: float) -> float:
    """One checked number, in `unit`."""
    converted = in_unit(value, unit, what)
    try:
        result = float(converted)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{what} must be a number, got {value!r}.") from error
    if not low <= result <= high:
        raise ValueError(f"{what} must be between {low:g} and {high:g}, got {value}.")
    return result


def column_names(table: Any, owner: str) -> list[Any]:
    """The column names of a dict, DataFrame, astropy Table or structured array."""
    if names := getattr(getattr(table, "dtype", None), "names", None):
        return list(names)
    if hasattr(table, "keys"):
        return list(table.keys())
    raise TypeError(f"{owner}: expected a table with named columns, got {type(table).__name__}.")


def take_columns(
    table: Any,
    units: Mapping[str, str | None],
    required: tuple[str, ...],
    owner: str,
    allow_gaps: bool = False,
) -> Columns:
    """Read-only floats of the columns in `units`, found whatever their letter case."""
    present = column_names(table, owner)
    columns = {}
    for name, unit in units.items():
        matches = [label for label in present if str(label).strip().lower() == name]
        if len(matches) > 1:
            raise ValueError(f"{owner}: the columns {matches} all mean {name!r}; keep one.")
        if matches:
            what = f"{owner}: column {name!r}"
            values = columns[name] = _numbers(table[matches[0]], unit, what)
            if not allow_gaps:
                require(np.isfinite(values), values, f"{what} is missing, NaN or infinite")
        elif name in required:
            raise ValueError(f"{owner}: column {name!r} is missing. Present: {present}.")
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"{owner}: the columns differ in length: {lengths}.")
    if not all(lengths.values()):
        raise ValueError(f"{owner}: the table has no rows.")
    return columns


def require(holds: Array, values: Array, problem: str) -> None:
    """Raise `problem`, with the first offending row, unless `holds` is true everywhere."""
    if not holds.all():
        rows = np.flatnonzero(~holds)
        raise ValueError(
            f"{problem} in {rows.size} of {holds.size} rows; "
            f"the first is row {rows[0]} (from 0), with {values[rows[0]]}."
        )


def binary_columns(table: Any, owner: str) -> Columns:
    """The checked columns of a table of posterior samples or injections."""
    columns = take_columns(table, BINARY_UNITS, BINARY_REQUIRED, owner)
    _refuse_lookalikes(column_names(table, owner), columns, owner)
    for name in ("mass_1", "mass_2", "luminosity_distance", "prior"):
        if name in columns:
            require(columns[name] > 0, columns[name], f"{owner}: {name!r} is zero or negative")
    if "mass_2" in columns:
        ordered = columns["mass_2"] <= columns["mass_1"] * (1 + _ROUNDING)
        require(ordered, columns["mass_2"], f"{owner}: 'mass_2' exceeds 'mass_1'")
    if ("ra" in columns) != ("dec" in columns):
        raise ValueError(f"{owner}: give both 'ra' and 'dec', or neither.")
    for name, limit in (("ra", 2 * np.pi), ("dec", np.pi / 2)):
        if name in columns:
            inside = np.abs(columns[name]) <= limit + _ROUNDING
            require(inside, columns[name], f"{owner}: {name!r} is too large for radians")
    return columns


def unshared(column: Any) -> Array:
    """A copy, unless nobody can write to the column's memory."""
    values = owner = np.asarray(column)
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return values if owner.flags.owndata and not owner.flags.writeable else values.copy()


def _refuse_lookalikes(present: list[Any], columns: Columns, owner: str) -> None:
    """Refuse unused columns that would change the likelihood if they were understood."""
    for label in present:
        name = str(label).lower().replace("_", "").replace(" ", "")
        if "weight" in name:
            raise ValueError(
                f"{owner}: rows cannot carry a weight of their own. "
                f"Divide 'prior' by the column {label!r}, then remove that column."
            )
        if "mass_2" not in columns and (
            name.startswith(("mass2", "m2", "massratio")) or name == "q"
        ):
            raise ValueError(
                f"{owner}: there is a column {label!r} but no 'mass_2'. Give the detector-frame "
                f"'mass_2', or remove {label!r} if the data are in the primary mass alone."
            )


def _numbers(column: Any, unit: str | None, what: str) -> Array:
    # A file's dataset knows its size before it is read.
    if getattr(column, "size", 0) > MAX_ROWS:
        raise ValueError(f"{what} has {column.size:,} values; the limit is {MAX_ROWS:,}.")
    column = in_unit(column, unit, what)
    try:
        values = unshared(np.ma.filled(np.ma.asarray(column, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} does not hold numbers: {error}") from error
    if values.ndim != 1:
        raise ValueError(f"{what} must be one-dimensional, but has the shape {values.shape}.")
    values.flags.writeable = False
    return values
