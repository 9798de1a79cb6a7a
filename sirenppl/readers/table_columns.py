"""The columns of a loaded table: their labels, their units and their values."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sirenppl.data.columns import MAX_ROWS, Array

NO_VALUE = ("", "null", "nan", "na", "n/a", "<na>", "none", "-", "--", "---", "...")
NAMES = re.compile(r"event|.*name|id(_.*)?", re.IGNORECASE)
"""The labels of columns that are text, even if they look like numbers."""
_UNIT_IN_LABEL = re.compile(
    r"(.+?)(?:[_ ]*[(\[](.+)[)\]]|[_ ](deg|degrees|rad|radians|hours?|kms|km_s|km/s|[kmg]pc|msun))",
    re.IGNORECASE,
)
# Spellings that astropy does not know, or only in one letter case.
_SPELLINGS = {
    "deg": ("deg", "degree", "degrees", "degrees_north", "degrees_east", "d:m:s", "dms", "°"),
    "rad": ("rad", "radian", "radians"),
    "h": ("hour", "hours", "hr", "hrs"),
    "hourangle": ("h:m:s", "hms"),
    "km/s": ("km/s", "kms", "km_s", "km/sec"),
    "kpc": ("kpc",),
    "Mpc": ("mpc",),
    "Gpc": ("gpc",),
    "solMass": ("msun", "m_sun", "solmass"),
    "mag": ("mag", "mags"),
    "": ("", "-", "--", "---", "1", "none", "unitless", "dimensionless"),
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings}


class Table(dict[str, Any]):
    """Arrays by label. Those whose unit the file states have a `unit`, and missing numbers are NaN.

    Attributes
    ----------
    lines
        Each row's line number in a text file, or None.
    meta
        What the file says of the whole table: HDF5 attributes, FITS cards and the like.
    format
        For a chunk, the name of its file's format.
    """

    def __init__(
        self,
        columns: Mapping[str, Any],
        lines: Array | None = None,
        meta: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(columns)
        self.lines = lines
        self.meta = dict(meta or {})
        self.format = ""


def require_rows(count: int) -> None:
    """Refuse a table by the number of rows that it declares, before any is read."""
    if count > MAX_ROWS:
        raise ValueError(f"it has {count:,} rows, but the limit is {MAX_ROWS:,}.")


def split_label(label: str) -> tuple[str, str | None]:
    """A label's name in lower case, and the unit that follows it.

    >>> split_label("cz_helio (km/s)"), split_label("RA_deg"), split_label("Mass 1")
    (('cz_helio', 'km/s'), ('ra', 'deg'), ('mass_1', None))
    """
    found = _UNIT_IN_LABEL.fullmatch(label.strip())
    name = (found[1] if found else label.strip()).lower().replace(" ", "_")
    return name, (found[2] or found[3]) if found else None


def known_labels(labels: Iterable[str], known: Collection[str]) -> list[str]:
    """The labels that are `known`, whatever their letter case and unit."""
    names = {name.lower() for name in known}
    return [k for k in labels if k.lower() in names or split_label(k)[0] in names]


def parse_unit(unit: Any) -> Any:
    """An astropy unit, which may be an unrecognised one, or None for a pure number."""
    from astropy import units  # Slow to import.

    text = "" if unit is None else _decoded(unit).strip(' "')
    text = _UNITS.get(text.lower(), text)
    return units.Unit(text.replace("_", " "), parse_strict="silent") if text else None


def with_unit(values: Any, unit: Any = None) -> Any:
    """A plain array in native byte order, as a quantity or an astropy column if it has a unit."""
    array = np.asarray(values)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if np.ma.is_masked(values):
        missing = np.nan if array.dtype.kind in "fiub" else np.zeros((), array.dtype)
        array = np.where(np.ma.getmaskarray(values), missing, array)
    if unit is None or (unit := parse_unit(unit)) is None:
        return array
    from astropy import table, units  # Slow to import.

    if array.dtype.kind == "f":
        return units.Quantity(array, unit, copy=False)
    return table.Column(array, unit=unit, copy=False)


def place(table: Mapping[str, Any], row: int) -> str:
    """Where a row is, for an error: "line 7", or "row 5 (from 0)"."""
    lines = getattr(table, "lines", None)
    return f"row {row} (from 0)" if lines is None else f"line {lines[row]}"


def as_text(values: Any) -> Array:
    """A column as strings, which are empty where a value is missing."""
    array = np.asarray(values)
    if array.dtype.kind == "S":
        return np.char.decode(array)
    if array.dtype == object and pd.api.types.infer_dtype(array.ravel(), skipna=False) == "string":
        return array
    return np.frompyfunc(_decoded, 1, 1)(array)


def as_numbers(table: Mapping[str, Any], label: str, *, allow_missing: bool = True) -> Array:
    """A column as floats without its unit, with NaN where a value is missing."""
    array = with_unit(table[label])
    if array.ndim != 1:
        raise ValueError(f"{label!r} has several values in each row, but one is needed.")
    if array.dtype.kind in "fiub":
        return array.astype(float, copy=False)
    text = pd.Series(as_text(array), dtype=str).str.strip()
    is_missing = text.str.lower().isin(NO_VALUE) & allow_missing
    # Fortran writes 1.5D+02, and typesetting has a minus sign of its own.
    cleaned = text.str.replace("[dD]", "e", regex=True).str.replace("\N{MINUS SIGN}", "-")
    if (is_wrong := pd.to_numeric(cleaned, errors="coerce").isna() & ~is_missing).any():
        value = text[row := int(is_wrong.idxmax())]
        hint = " Use a decimal point and no thousands separator." if "," in value else ""
        raise ValueError(
            f"{place(table, row)}: {label!r} is {value[:60]!r}, which is no number.{hint}"
        )
    return cleaned.mask(is_missing, "nan").to_numpy(object).astype(float)


def _decoded(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return "" if pd.isna(value) is True else str(value)
