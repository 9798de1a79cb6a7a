"""A catalogue's redshifts and their errors: their columns, units and frame."""

import re
from collections.abc import Mapping

import numpy as np

from sirenppl.data.columns import Array, Columns
from sirenppl.data.galaxies import HIGHEST_USUAL_REDSHIFT, SPEED_OF_LIGHT, is_all_nines
from sirenppl.readers.roles import Column, named_columns, only_column, require_agreement
from sirenppl.readers.table_columns import Table, as_numbers, split_label

# fmt: off
# In order of preference.
_NAMES = (
    "z_cmb", "zcmb", "cz_cmb", "v_cmb", "vcmb",
    "z_helio", "zhelio", "z_hel", "zhel", "cz_helio", "v_helio", "vhelio", "vhel",
    "z", "redshift", "z_cgal", "cz", "v", "velocity",
)
# fmt: on
_ERROR_FORMS = ("e_{}", "{}_err", "{}err", "{}_error", "sigma_{}", "sigma{}")
_ERRORS = (
    *(form.format("z") for form in _ERROR_FORMS),
    *("redshift_err", "e_cz", "cz_err", "e_v", "v_err"),
)
REDSHIFT_NAMES = (*_NAMES, *_ERRORS)
_VELOCITY = re.compile(r"(e_)?(cz|v|vel|velocity)(_.*|cmb|hel.*)?")
# No galaxy's magnitude is above this, and few of their velocities in km/s are below it.
_FAINTEST = 40
_ROUNDING = 1e-4
# The Sun's motion is 0.0012, and catalogues also take peculiar velocities out of z_cmb.
_BETWEEN_FRAMES = 0.01


class Redshifts:
    """Reads `z` and `sigma_z` from each chunk. The first chunk decides their columns.

    Attributes
    ----------
    columns
        Those of `z` and, if there is one, of `sigma_z`.
    frame
        "cmb" or "heliocentric".
    """

    def __init__(self, first: Table, given: Mapping[str, Column], frame: str | None) -> None:
        taken = {column.label for column in given.values()}
        z, *self._copies = [given["z"]] if "z" in given else _candidates(first, taken, frame)
        self.columns = {"z": z}
        self._read_redshifts(first)  # Two candidates come before any other complaint.
        if not (frame or _frame(z) or not is_velocity(z)):
            raise ValueError(
                "its velocities' frame is not stated: give frame='cmb' or 'heliocentric'."
            )
        self.frame = frame or _frame(z) or "cmb"
        if "z" not in given and _frame(z) not in (None, self.frame):
            raise ValueError(
                f"frame is {frame!r}, but the name of {z.label!r} says {_frame(z)!r}. If the name "
                f"is wrong, add columns={{'z': {z.label!r}}}."
            )
        if error := given.get("sigma_z") or _error_column(first, z, self._copies, taken):
            self.columns["sigma_z"] = error
            self._error_factor = _error_factor(error, z, "sigma_z" in given)

    def read(self, chunk: Table) -> tuple[Columns, Columns]:
        """The two columns, with NaN for a missing error, and the rows to leave out by reason."""
        z, is_flagged = self._read_redshifts(chunk)
        sigma = np.full(len(z), np.nan)
        if error := self.columns.get("sigma_z"):
            values = as_numbers(chunk, error.label)
            is_missing = _is_flag(values, self._error_factor != 1) | np.isin(values, (-1, -99))
            sigma = np.where(is_missing, np.nan, values * self._error_factor)
        return {"z": z, "sigma_z": sigma}, {"with a flag in place of a redshift": is_flagged}

    def _read_redshifts(self, chunk: Table) -> tuple[Array, Array]:
        column = self.columns["z"]
        z, is_flagged = _redshifts(chunk, column)
        for copy in self._copies:
            is_same_frame = (_frame(copy) == "cmb") == (_frame(column) == "cmb")
            tolerance = _ROUNDING if is_same_frame else _BETWEEN_FRAMES
            pair = {repr(column.label): z, repr(copy.label): _redshifts(chunk, copy)[0]}
            try:
                require_agreement(chunk, pair, rtol=tolerance, atol=tolerance)
            except ValueError as error:
                raise ValueError(
                    f"two columns could each be 'z', but {error} Choose with columns={{'z': ...}}."
                ) from None
        return z, is_flagged


def is_velocity(column: Column) -> bool:
    return column.unit is not None or bool(_VELOCITY.fullmatch(column.name))


def _frame(column: Column) -> str | None:
    return "cmb" if "cmb" in column.name else "heliocentric" if "hel" in column.name else None


def _is_flag(values: Array, is_velocity: bool) -> Array:
    """Whether each is a code for "not measured". A galaxy can have 9999 or -99 km/s."""
    if is_velocity:
        return is_all_nines(values) & ((values > 10_000) | (values < -100))
    return is_all_nines(values) | (values == -1)


def _redshifts(chunk: Table, column: Column) -> tuple[Array, Array]:
    values = as_numbers(chunk, column.label)
    factor = column.factor("km/s") / SPEED_OF_LIGHT if is_velocity(column) else 1.0
    is_flagged = _is_flag(values, is_velocity(column))
    return np.where(is_flagged, np.nan, values * factor), is_flagged


def _candidates(first: Table, taken: set[str], frame: str | None) -> list[Column]:
    """The columns whose names, units and values all suit a redshift, from the best down."""
    named = [column for column in named_columns(first, _NAMES) if column.label not in taken]
    objections = {column.label: _objection(first, column) for column in named}
    # A lone letter is also a band or a coordinate. Any other name is meant as a redshift.
    found = [c for c in named if not objections[c.label] or len(c.name) > 1]
    found.sort(key=lambda c: (frame is not None and _frame(c) != frame, _NAMES.index(c.name)))
    if not named:
        raise ValueError(
            f"there is no column 'z'. Present: {list(first)}. Name yours with columns=, as in "
            "{'z': 'photo_z'}."
        )
    if objection := objections[label := (found or named)[0].label]:
        raise ValueError(
            f"{label!r} is no redshift: {objection}. Name the right column with columns=, and its "
            f"unit if it is a velocity, as in {{'z': 'RV (km/s)'}}. Present: {list(first)}."
        )
    return found


def _objection(first: Table, column: Column) -> str | None:
    if column.unit is not None:
        return None if column.is_in("km/s") else f"it is in '{column.unit}'"
    values = as_numbers(first, column.label)
    is_flag = _is_flag(values, is_velocity=False)
    values = values[np.isfinite(values) & ~is_flag]
    if column.name == "z" and len(named_columns(first, ("x", "y"))) == 2 and np.any(values < -0.5):
        return "beside x and y, it is a coordinate"
    if not values.size:
        return None
    typical = np.median(np.abs(values))
    is_wrong = typical < _FAINTEST if is_velocity(column) else typical > HIGHEST_USUAL_REDSHIFT
    like = "a magnitude" if 1 < typical < _FAINTEST else "another unit"
    return f"its values are about {typical:.3g}, as for {like}" if is_wrong else None


def _error_column(first: Table, z: Column, copies: list[Column], taken: set[str]) -> Column | None:
    """The error of `z`, or else of a copy of it, but never that of another column."""

    def errors_of(*names: str) -> set[str]:
        return {form.format(name) for name in names for form in _ERROR_FORMS}

    own = errors_of(z.name)
    of_copies = errors_of(*(copy.name for copy in copies)) - own
    labels = first.keys() - {column.label for column in (z, *copies)}
    of_others = errors_of(*(split_label(label)[0] for label in labels)) - {"sigma_z"}
    names = ({*_ERRORS} | own | of_copies) - of_others
    found = [column for column in named_columns(first, names) if column.label not in taken]
    if any(column.name in own for column in found):
        found = [column for column in found if column.name not in of_copies]
    return only_column(found, "sigma_z") if found else None


def _error_factor(error: Column, z: Column, is_given: bool) -> float:
    """By default, an error has the unit of its redshift or velocity."""
    is_own = error.name in (form.format(z.name) for form in _ERROR_FORMS)
    is_usual = error.unit is None and error.name in _ERRORS and not is_own
    if is_usual and is_velocity(error) != is_velocity(z):
        if is_given and is_velocity(z):
            return 1.0
        raise ValueError(
            f"{z.label!r} and its error {error.label!r} may be in different units. Give "
            f"columns={{'sigma_z': {error.label!r}}}, with ' (km/s)' after it if it is a velocity."
        )
    if error.unit is None and not is_velocity(z):
        return 1.0
    return (z if error.unit is None else error).factor("km/s") / SPEED_OF_LIGHT
