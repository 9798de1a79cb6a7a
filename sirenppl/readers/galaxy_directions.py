"""A catalogue's right ascensions and declinations: their columns, forms and units."""

import math

import numpy as np
import pandas as pd

from sirenppl.data.columns import Array, Columns
from sirenppl.readers.roles import Column, named_columns, only_column, require_agreement
from sirenppl.readers.table_columns import (
    NO_VALUE,
    Table,
    as_numbers,
    as_text,
    parse_unit,
    place,
    with_unit,
)

# fmt: off
DIRECTION_NAMES = {
    "ra": (
        "ra", "raj2000", "_raj2000", "ra_j2000", "ra_icrs", "right_ascension", "ra_gal", "radeg",
    ),
    "dec": (
        "dec", "dej2000", "_dej2000", "decj2000", "dec_j2000", "de_icrs", "declination", "dec_gal",
        "dedeg", "decdeg",
    ),
}
# fmt: on
ANGLE_UNITS = {"deg": ("deg", "deg"), "rad": ("rad", "rad"), "hours": ("hourangle", "deg")}
_CDS_PARTS = {"ra": ("RAh", "RAm", "RAs"), "dec": ("DE-", "DEd", "DEm", "DEs")}
_SEXAGESIMAL = (
    r"^(?P<sign>[-+\N{MINUS SIGN}]?)\s*(?P<whole>\d+)(?P<mark>[hd°: ])\s*"
    r"(?P<minutes>[0-5]?\d(?:\.\d*)?)"
    r"(?:[m'\N{PRIME}: ]\s*(?P<seconds>(?:[0-5]?\d|60)(?:\.\d*)?))?[ms'\"\N{DOUBLE PRIME}]*$"
)
# VizieR's own copy may be rounded to a minute of time.
_ROUNDING_DEG = 0.25


def with_joined_parts(chunk: Table) -> Table:
    """The chunk with one column for each direction that CDS splits, as into RAh, RAm and RAs."""
    for role, parts in _CDS_PARTS.items():
        if all(part in chunk for part in parts) and not named_columns(chunk, DIRECTION_NAMES[role]):
            whole, minutes, seconds = (as_numbers(chunk, part) for part in parts[-3:])
            sign = np.where(as_text(chunk["DE-"]) == "-", -1, 1) if role == "dec" else 15
            chunk[role] = with_unit(sign * (whole + minutes / 60 + seconds / 3600), "deg")
    return chunk


def direction_column(first: Table, role: str) -> Column | None:
    """The column of "ra" or "dec", by its name."""
    found = {column.label: column for column in named_columns(first, DIRECTION_NAMES[role])}
    # VizieR adds _RAJ2000, in degrees, to a catalogue's own RAJ2000.
    for label in [label for label in found if f"_{label}" in found]:
        pair = {k: _values(first, found[k], role) for k in (label, f"_{label}")}
        in_degrees = {repr(k): v * c.factor("deg") for k, (v, c) in pair.items()}
        require_agreement(first, in_degrees, atol=_ROUNDING_DEG)
        del found[label]
    return only_column(list(found.values()), role) if found else None


class Directions:
    """Reads the directions of each chunk. Their unit may be clear only once all are read."""

    def __init__(
        self, columns: dict[str, Column], angle_unit: str | None, customary_unit: str | None
    ) -> None:
        if angle_unit not in (None, *ANGLE_UNITS):
            raise ValueError(f"angle_unit must be one of {list(ANGLE_UNITS)}, got {angle_unit!r}.")
        self._columns = dict(columns)
        self._angle_unit = angle_unit
        self._customary_unit = customary_unit

    def read(self, chunk: Table) -> Columns:
        """In the file's units."""
        table = {}
        for role, column in self._columns.items():
            table[role], self._columns[role] = _values(chunk, column, role)
        return table

    def to_degrees(self, table: Columns) -> None:
        """Convert the whole catalogue's directions, in place."""
        defaults = ANGLE_UNITS[self._angle_unit or self._evident_unit(table)]
        for (role, column), default in zip(self._columns.items(), defaults, strict=True):
            factor = column.factor("deg", default)
            if self._angle_unit and not math.isclose(factor, parse_unit(default).to("deg")):
                raise ValueError(
                    f"angle_unit is {self._angle_unit!r}, but {column.label!r} is in {column.unit}."
                )
            table[role] *= factor

    def _evident_unit(self, table: Columns) -> str:
        ra, dec = self._columns.values()
        largest = np.abs(table["ra"]).max()
        fits_radians = (ra.unit is not None or largest <= math.tau + 1e-6) and (
            dec.unit is not None or np.abs(table["dec"]).max() <= math.pi / 2 + 1e-6
        )
        stated = [column.factor("deg") for column in (ra, dec) if column.unit is not None]
        # Nobody gives one direction in radians and the other in degrees or hours.
        if fits_radians and len(stated) < 2 and not any(k in (1, 15) for k in np.round(stated)):
            if self._customary_unit == "rad" or stated:
                return "rad"
            raise ValueError(
                "its directions could be in degrees or in radians, or 'ra' in hours: give "
                f"angle_unit=, one of {list(ANGLE_UNITS)}."
            )
        fits_hours = ra.unit is None and table["ra"].min() >= 0 and largest <= 24
        # Custom settles a small field, but not one whose declinations span more than its 'ra' can.
        if fits_hours and (self._customary_unit != "deg" or np.ptp(table["dec"]) > 24):
            raise ValueError(
                f"{ra.label!r} is never above 24, so it could be in hours or in degrees: give "
                "angle_unit='hours' or 'deg'."
            )
        return "deg"


def _values(chunk: Table, column: Column, role: str) -> tuple[Array, Column]:
    """The numbers, and the column with the unit that its name or a sexagesimal form implies."""
    if column.unit is None and column.name.endswith("deg"):
        column = column._replace(unit=parse_unit("deg"))
    try:
        return as_numbers(chunk, column.label), column
    except ValueError:
        text = pd.Series(as_text(chunk[column.label]).ravel(), dtype=object).str.strip()
        parts = text.str.extract(_SEXAGESIMAL)
        if parts["whole"].isna().all():
            raise
    whole, minutes, seconds = parts[["whole", "minutes", "seconds"]].to_numpy(float).T
    in_degrees = role == "dec" or parts["mark"].isin(["d", "°"]).any()
    if not in_degrees and column.is_in("deg") and column.factor("deg") == 1:
        in_degrees = True
        if np.nanmax(whole) < 24:
            raise ValueError(f"{column.label!r} is said to be in degrees, but looks like hours.")
    is_wrong = np.isnan(whole) & ~text.str.lower().isin(NO_VALUE).to_numpy()
    if (is_wrong := is_wrong | (whole >= (360 if in_degrees else 24))).any():
        row = int(is_wrong.argmax())
        raise ValueError(
            f"{place(chunk, row)}: {column.label!r} is {text[row][:60]!r}, but its other rows are "
            f"in {'degrees' if in_degrees else 'hours'}, minutes and seconds."
        )
    sign = np.where(parts["sign"].isin(["", "+"]), 1, -1)
    values = sign * (whole + minutes / 60 + np.nan_to_num(seconds) / 3600)
    return values, column._replace(unit=parse_unit("deg" if in_degrees else "hourangle"))
