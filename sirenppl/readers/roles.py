"""Which column of a table has which role. Its name, its unit and its values must agree."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.readers.table_columns import as_numbers, parse_unit, place, split_label


class Column(NamedTuple):
    """A column's label in the file, its name in lower case without a unit, and its unit."""

    label: str
    name: str
    unit: Any

    @classmethod
    def of(cls, table: Mapping[str, Any], label: str) -> "Column":
        name, in_label = split_label(label)
        unit = parse_unit(in_label)
        stated = parse_unit(getattr(table[label], "unit", None))
        if not _is_recognised(unit):
            return cls(label, name, unit if stated is None else stated)
        if stated is not None and _as_angle(stated) != _as_angle(unit):
            raise ValueError(f"the column {label!r} is in {stated}, unlike its label.")
        return cls(label, name, unit)

    def is_in(self, unit: str) -> bool:
        """Whether it states a unit of the same kind as `unit`."""
        return self.unit is not None and _as_angle(self.unit).is_equivalent(parse_unit(unit) or "")

    def factor(self, unit: str, default: str | None = None) -> float:
        """What converts it to `unit`. If it states none, it is in `default`, or else `unit`."""
        own = parse_unit(default) if self.unit is None else self.unit
        try:
            return 1.0 if own is None else float(_as_angle(own).to(unit))
        except ValueError as error:
            needed = f"not a unit of {unit}" if unit else "but must be a pure number"
            raise ValueError(f"column {self.label!r} is in '{own}', {needed}.") from error

    def numbers(self, table: Mapping[str, Any], unit: str | None = None) -> Array:
        """Its values as floats in `unit`: "" for a pure number, None for as they are."""
        values = as_numbers(table, self.label)
        return values if unit is None else values * self.factor(unit)


def named_columns(table: Mapping[str, Any], names: Collection[str]) -> list[Column]:
    """The columns that have one of the lower-case `names`, with or without a unit after it."""
    labels = [k for k in table if k.lower() in names or split_label(k)[0] in names]
    return [Column.of(table, label) for label in labels]


def given_column(table: Mapping[str, Any], role: str, given: str) -> Column:
    """The column that `columns={role: given}` means. `given` may end in a unit: "RV (km/s)"."""
    name, unit = split_label(given)
    spelt = given.strip().replace(" ", "_")
    for matches in (
        [k for k in table if k.replace(" ", "_") == spelt],
        [k for k in table if k.replace(" ", "_").lower() == spelt.lower()],
    ):
        if matches and name:
            return only_column([Column.of(table, label) for label in matches], role)
    found = named_columns(table, [name]) if name else []
    if not found:
        raise ValueError(f"there is no column {given!r}. Present: {list(table)}.")
    column = only_column([c for c in found if given.startswith(c.label)] or found, role)
    if (declared := parse_unit(unit)) is None:
        return column
    if not _is_recognised(declared):
        raise ValueError(f"columns= gives {role!r} the unit {unit!r}, which is unknown.")
    if _is_recognised(column.unit) and _as_angle(column.unit) != _as_angle(declared):
        raise ValueError(
            f"columns= puts {column.label!r} in {unit}, but the file in {column.unit}."
        )
    return column._replace(unit=declared)


def only_column(candidates: list[Column], role: str) -> Column:
    """The one candidate. Two are an error that names both."""
    if len(candidates) > 1:
        raise ValueError(
            f"the columns {[column.label for column in candidates]} could each be {role!r}. "
            f"Choose with columns={{{role!r}: ...}}."
        )
    return candidates[0]


def find_columns(
    table: Mapping[str, Any],
    roles: Mapping[str, Collection[str]],
    given: Mapping[str, str] | None = None,
) -> dict[str, Column]:
    """The column of each role that has one, by `given` or else by the role's usual names.

    A column that `given` names has no other role.

    >>> found = find_columns({"M1": [30.0], "D": [0.4]}, {"mass_1": ["m1"]}, {"dist": "D (Gpc)"})
    >>> found["mass_1"].label, found["dist"].factor("Mpc")
    ('M1', 1000.0)
    """
    found = {role: given_column(table, role, label) for role, label in (given or {}).items()}
    taken = {column.label for column in found.values()}
    for role, names in roles.items():
        if role not in found:
            candidates = [c for c in named_columns(table, [role, *names]) if c.label not in taken]
            if candidates:
                found[role] = only_column(candidates, role)
    return found


def unused_labels(
    table: Iterable[str], used: Iterable[Column], pattern: re.Pattern[str]
) -> list[str]:
    """The labels without a role whose names match `pattern`, such as `WEIGHTS`."""
    taken = {column.label for column in used}
    return [k for k in table if k not in taken and pattern.fullmatch(split_label(k)[0])]


def require_agreement(
    table: Mapping[str, Any], values: Mapping[str, Array], *, rtol: float = 0.0, atol: Any = 0.0
) -> None:
    """Refuse two accounts of one quantity, keyed by their descriptions, that differ in any row."""
    (first, one), (second, other) = values.items()
    if (differs := np.abs(one - other) > atol + rtol * np.abs(other)).any():
        row = int(differs.argmax())
        raise ValueError(
            f"{first} and {second} contradict each other in {differs.sum():,} of {differs.size:,} "
            f"rows; the first is {place(table, row)}, with {one[row]:.6g} and {other[row]:.6g}."
        )


def _is_recognised(unit: Any) -> bool:
    from astropy import units  # Slow to import.

    return unit is not None and not isinstance(unit, units.UnrecognizedUnit)


def _as_angle(unit: Any) -> Any:
    """No role is a time in hours, so hours are those of right ascension."""
    return parse_unit("hourangle") if str(unit) == "h" else unit
