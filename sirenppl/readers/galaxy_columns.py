"""Which columns of a table hold the directions and the redshifts, and in which units."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sirenppl.data.galaxies import SPEED_OF_LIGHT

_DIRECTIONS = {
    "ra": ("ra", "raj2000", "_raj2000", "ra_j2000", "right_ascension", "ra_gal", "radeg"),
    "dec": (
        "dec",
        "dej2000",
        "_dej2000",
        "decj2000",
        "dec_j2000",
        "declination",
        "dec_gal",
        "dedeg",
    ),
}
_REDSHIFTS = {
    "cmb": ("z_cmb", "zcmb", "cz_cmb", "v_cmb", "vcmb"),
    "": ("z", "redshift", "z_cgal", "cz", "v", "velocity"),
    "heliocentric": ("z_helio", "zhelio", "z_hel", "zhel", "cz_helio", "v_helio", "vhelio", "vhel"),
}
_ERRORS = (
    "sigma_z",
    "sigmaz",
    "z_err",
    "zerr",
    "z_error",
    "e_z",
    "redshift_err",
    "e_cz",
    "cz_err",
    "e_v",
    "v_err",
)
_VELOCITY = re.compile(r"(e_)?(cz|v|vel|velocity)(_.*|cmb|hel.*)?")
_UNIT_IN_LABEL = re.compile(r"(.+?)(?:_*[(\[](.+)[)\]]|_(deg|degrees|rad|radians|kms|km_s|km/s))")
_UNITS = {
    "degrees": "deg",
    "radians": "rad",
    "kms": "km/s",
    "km_s": "km/s",
    "hours": "hourangle",
    "h": "hourangle",
}
USUAL_NAMES = (*_DIRECTIONS["ra"], *_DIRECTIONS["dec"], *sum(_REDSHIFTS.values(), ()), *_ERRORS)


class Column(NamedTuple):
    label: str
    name: str
    """The label in lower case, without its unit."""
    unit: str | None

    @classmethod
    def of(cls, label: str, values: Any) -> "Column":
        name, unit = split_label(label)
        given = str(getattr(values, "unit", None) or "")
        return cls(label, name, given or unit)

    @property
    def is_velocity(self) -> bool:
        return self.unit is not None or bool(_VELOCITY.fullmatch(self.name))

    def factor(self, target: str, default: str) -> float:
        from astropy import units  # Slow to import.

        try:
            return float(units.Unit(self.unit or default).to(target))
        except ValueError as error:
            raise ValueError(
                f"column {self.label!r} is in {self.unit!r}, not a unit of {target}."
            ) from error

    def to_redshift(self, z: "Column") -> float:
        """The factor for the column `z`, or for its error, which by default has its unit."""
        if self.unit is None and self.name in _ERRORS and self.is_velocity != z.is_velocity:
            raise ValueError(
                f"{z.label!r} and its error {self.label!r} may be in different units. Add the "
                "units to their names, as in 'v_err (km/s)', or rename the error to match."
            )
        is_velocity = self.unit is not None or z.is_velocity
        return self.factor("km/s", z.unit or "km/s") / SPEED_OF_LIGHT if is_velocity else 1.0


def split_label(label: str) -> tuple[str, str | None]:
    """
    >>> split_label("cz_helio (km/s)"), split_label("RA_deg")
    (('cz_helio', 'km/s'), ('ra', 'deg'))
    """
    name = label.strip().lower().replace(" ", "_")
    if found := _UNIT_IN_LABEL.fullmatch(name):
        unit = found[2] or found[3]
        return found[1], _UNITS.get(unit, unit)
    return name, None


def identify(chunk: Mapping[str, Any], given: Mapping[str, str]) -> dict[str, Column]:
    """The columns of `ra`, `dec`, `z` and any `sigma_z`, and all the `given` ones."""
    columns = [Column.of(label, values) for label, values in chunk.items()]
    found = {}
    for key, label in given.items():
        found[key] = _one(columns, key, [split_label(label)[0]], exact=label) or _missing(
            label, chunk
        )
    choices = {key: [names] for key, names in _DIRECTIONS.items()} | {
        "z": list(_REDSHIFTS.values())
    }
    for key, groups in (choices | {"sigma_z": [_ERRORS]}).items():
        for names in groups:
            if key not in found and (column := _one(columns, key, names)):
                found[key] = column
        if key not in found and key != "sigma_z":
            _missing(key, chunk)
    return found


def frame_of(column: Column) -> str | None:
    """A bare redshift is in the CMB frame, but a bare velocity could be in either."""
    frame = next((frame for frame, names in _REDSHIFTS.items() if column.name in names), "")
    frame = frame or ("heliocentric" if "hel" in column.name else "")
    return frame or (None if column.is_velocity else "cmb")


def _one(columns: list[Column], key: str, names: Collection[str], exact: str = "") -> Column | None:
    matches = [c for c in columns if c.label.lower() == exact.lower()]
    matches = matches or [column for column in columns if column.name in names]
    if len(matches) > 1:
        raise ValueError(
            f"the columns {[c.label for c in matches]} could each be {key!r}. "
            f"Choose with columns={{{key!r}: ...}}."
        )
    return matches[0] if matches else None


def _missing(name: str, chunk: Mapping[str, Any]) -> Column:
    raise ValueError(
        f"there is no column {name!r}. Present: {list(chunk)}. Name yours with columns=, as in "
        "{'z': 'photo_z'}."
    )
