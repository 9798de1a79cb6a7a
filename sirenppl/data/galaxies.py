"""Galaxy catalogues."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, column_names, in_unit, require, take_columns, unshared
from sirenppl.data.sky import pixel_of, unit_vectors

SPEED_OF_LIGHT = 299_792.458  # km/s
MAX_REDSHIFT = 20.0
HIGHEST_USUAL_REDSHIFT = 7.0
"""A value above this is more often a magnitude or a flag."""
# The Sun's motion through the CMB: km/s, and ra and dec (Planck 2018, arXiv:1807.06205).
_DIPOLE = (369.82, 167.942, -6.944)
_LOWEST_REDSHIFT = -0.5
_OUTLIER_SIGMA = 0.2
_UNITS = {"ra": "deg", "dec": "deg"} | dict.fromkeys(
    ("z", "sigma_z", "outlier_fraction", "outlier_sigma")
)


class Galaxies:
    """Positions and redshifts of galaxies, with any other columns.

    Parameters
    ----------
    table
        `ra` and `dec` in degrees, `z`, and its absolute Gaussian error `sigma_z`, which is 0 for
        an exact redshift. With a column `outlier_fraction`, that share of each error is drawn from
        a wider Gaussian, whose width is the column `outlier_sigma` or else 0.2 (1 + z).
    frame
        "cmb", or "heliocentric" for redshifts that are to be converted to it.
    peculiar_velocity
        The rms velocity along the line of sight in km/s, which is added to the errors: one number,
        or one for each galaxy.
    densities
        In place of `z` and `sigma_z`: rising redshifts, and a (galaxy, redshift) array of each
        galaxy's posterior density there, in any normalisation. They are used as they are.

    Examples
    --------
    >>> Galaxies({"ra": [10.0], "dec": [-5.0], "z": [0.1], "sigma_z": [0.0], "mass": [1e10]})
    <Galaxies: 1, at z = 0.1 to 0.1; columns ra, dec, z, sigma_z, mass>
    """

    @checked_call
    def __init__(
        self,
        table: Any,
        *,
        frame: str = "cmb",
        peculiar_velocity: Any = 0.0,
        densities: tuple[Array, Array] | None = None,
    ) -> None:
        self.left_out: dict[str, int] = {}
        """How many rows of its file a reader left out, by reason."""
        required = ("ra", "dec") if densities is not None else ("ra", "dec", "z", "sigma_z")
        self.table = columns = take_columns(table, _UNITS, required, "Galaxies")
        for label in column_names(table, "Galaxies"):
            if str(label).strip().lower() not in _UNITS:
                columns[str(label)] = _as_given(table[label], len(self), label)
        _check_directions(columns, has_units=_has_unit(table, "ra"))
        velocity = np.asarray(in_unit(peculiar_velocity, "km/s", "peculiar_velocity"), float)
        if frame not in ("cmb", "heliocentric"):
            raise ValueError(f"frame must be 'cmb' or 'heliocentric', got {frame!r}.")
        if not (velocity >= 0).all() or velocity.shape not in ((), (len(self),)):
            raise ValueError("peculiar_velocity must be 0 or more: one number, or one per galaxy.")
        self.densities = None if densities is None else self._summarise(*densities)
        if self.densities and (velocity.any() or frame != "cmb" or "outlier_fraction" in columns):
            raise ValueError(
                "Tabulated densities are used as they are: they must be in the CMB frame, and "
                "include peculiar velocities and outliers."
            )
        _check_redshifts(columns)
        if frame == "heliocentric":
            towards = unit_vectors(columns["ra"], columns["dec"]) @ unit_vectors(*_DIPOLE[1:])
            columns["z"] = (1 + columns["z"]) / (1 - _DIPOLE[0] / SPEED_OF_LIGHT * towards) - 1
        if velocity.any():
            scatter = (1 + columns["z"]) * velocity / SPEED_OF_LIGHT
            columns["sigma_z"] = np.hypot(columns["sigma_z"], scatter)
        if "outlier_fraction" in columns:
            columns.setdefault("outlier_sigma", _OUTLIER_SIGMA * (1 + columns["z"]))

    @cached_property
    def sky_index(self) -> tuple[Array, Array]:
        """The rows in order of their finest nested pixel, and those pixels."""
        pixels = pixel_of(self["ra"], self["dec"])
        rows = np.argsort(pixels)
        return rows, pixels[rows]

    def numbers(self, column: str) -> Array:
        """A column as floats, with NaN where a value is missing."""
        values = self[column]
        try:
            return np.asarray(values, float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Galaxies: column {column!r} does not hold numbers.") from error

    def keys(self) -> Iterator[str]:
        return iter(self.table)

    def __getitem__(self, column: str) -> Array:
        matches = [name for name in self.table if name.strip().lower() == column.lower()]
        if column not in self.table and len(matches) != 1:
            raise ValueError(
                f"Galaxies: there is no column {column!r}. Present: {list(self.table)}."
            )
        return self.table[column if column in self.table else matches[0]]

    def __len__(self) -> int:
        return len(self.table["ra"])

    def __repr__(self) -> str:
        return (
            f"<Galaxies: {len(self):,}, at z = {self['z'].min():.3g} to {self['z'].max():.3g}; "
            f"columns {', '.join(self.table)}>"
        )

    def _summarise(self, z: Array, densities: Array) -> tuple[Array, Array]:
        """The normalised densities. Their means and widths become `z` and `sigma_z`."""
        z, densities = np.asarray(z, float), np.asarray(densities, float)
        if z.ndim != 1 or len(z) < 2 or not (z[0] >= 0 and (np.diff(z) > 0).all()):
            raise ValueError("Galaxies: the redshifts of `densities` must rise from 0 or more.")
        if densities.shape != (len(self), len(z)):
            raise ValueError(
                f"Galaxies: `densities` has the shape {densities.shape}, but there are "
                f"{len(self)} galaxies and {len(z)} redshifts."
            )
        totals, least = np.trapezoid(densities, z), densities.min(axis=1)
        require(least >= 0, least, "Galaxies: a density is negative or NaN")
        require((totals > 0) & (totals < np.inf), totals, "Galaxies: a density is 0 or infinite")
        densities = densities / totals[:, None]
        mean, square = (np.trapezoid(densities * z**power, z) for power in (1, 2))
        self.table |= {"z": mean, "sigma_z": np.sqrt((square - mean**2).clip(0))}
        return z, densities


def _has_unit(table: Any, name: str) -> bool:
    label = next(k for k in column_names(table, "Galaxies") if str(k).strip().lower() == name)
    return getattr(table[label], "unit", None) is not None


def _as_given(column: Any, count: int, label: Any) -> Array:
    values = unshared(getattr(column, "value", column))
    if np.ma.is_masked(column) and values.dtype.kind in "fiu":
        values = np.where(np.ma.getmaskarray(column), np.nan, values)
    if values.shape[:1] != (count,):
        raise ValueError(f"Galaxies: column {label!r} does not have {count} rows, as 'ra' has.")
    return values


def _check_directions(columns: dict[str, Array], has_units: bool) -> None:
    ra, dec = columns["ra"], columns["dec"]
    require(np.abs(dec) <= 90, dec, "Galaxies: the declination 'dec' is past 90 degrees")
    require(np.abs(ra) <= 360, ra, "Galaxies: the right ascension 'ra' is past 360 degrees")
    fills_radians = 6.2 < ra.max() <= 2 * np.pi and 1.2 < np.abs(dec).max() <= np.pi / 2
    if fills_radians and ra.min() >= 0 and not has_units:
        raise ValueError(
            "Galaxies: 'ra' ends at 2 pi and 'dec' at pi / 2, so they look like radians. Convert "
            "them to degrees, or give them astropy units."
        )
    fills_hours = ra.min() >= 0 and 23 < ra.max() <= 24 and np.ptp(dec) > 60
    if fills_hours and not has_units:
        raise ValueError(
            "Galaxies: 'ra' ends at 24 while 'dec' spans the sky, so it looks like hours. Multiply "
            "it by 15, or give it an astropy unit."
        )


def is_all_nines(values: Array) -> Array:
    """Whether each is 9, 9.9, 99, -99.99 or the like, as catalogues mark what was not measured.

    >>> is_all_nines(np.array([9.999, -99.0, 0.999, 9.98], np.float32))
    array([ True,  True, False, False])
    """
    found = np.abs(values) > 8.9
    large = np.abs(values[found]).astype(float)
    power = 10 ** np.ceil(np.log10(large))
    # What is left up to the next power of ten is itself a power of ten, to single precision.
    rests = 10.0 ** -np.arange(6)
    is_nines = np.isclose(large[:, None], power[:, None] - rests, rtol=1e-7, atol=0)
    found[found] = is_nines.any(axis=1) & (large < power)
    return found


def _check_redshifts(columns: dict[str, Array]) -> None:
    z = columns["z"]
    plausible = (z > _LOWEST_REDSHIFT) & (z <= MAX_REDSHIFT)
    require(plausible, z, "Galaxies: 'z' is no redshift (a velocity, or a flag for none?)")
    is_flag = is_all_nines(z)
    # Any other flag is a value far above the rest that many galaxies share.
    if z.max() > HIGHEST_USUAL_REDSHIFT and np.sum(is_highest := z == z.max()) > 2:
        is_flag |= is_highest & (z.max() > z[~is_highest].max(initial=0) + 1)
    # Among thousands of real redshifts near 10, one may be 9.999 by chance.
    if is_flag.any() and np.sum(z > HIGHEST_USUAL_REDSHIFT) < 10 * is_flag.sum():
        require(~is_flag, z, "Galaxies: 'z' is a flag for no redshift")
    for name, most in (("sigma_z", 5), ("outlier_fraction", 1), ("outlier_sigma", 5)):
        if name in columns:
            inside = (columns[name] >= 0) & (columns[name] <= most)
            require(inside, columns[name], f"Galaxies: {name!r} is not between 0 and {most}")
    if "outlier_sigma" in columns and "outlier_fraction" not in columns:
        raise ValueError("Galaxies: 'outlier_sigma' needs a column 'outlier_fraction'.")
