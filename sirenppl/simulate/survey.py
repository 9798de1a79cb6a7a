"""What a survey records of a universe."""

from typing import Any

import numpy as np

from sirenppl.completeness import MagnitudeLimit
from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array
from sirenppl.data.footprints import sky_mask
from sirenppl.data.galaxies import SPEED_OF_LIGHT, Galaxies
from sirenppl.data.sky import pixel_of
from sirenppl.simulate.universe import Seed

MAX_RELATIVE_ERROR = 0.2


@checked_call
def survey(
    universe: Galaxies,
    *,
    magnitude_limit: Any = None,
    footprint: Any = None,
    fraction: float = 1.0,
    redshift_error: Any = 0.0,
    outlier_fraction: float = 0.0,
    outlier_error: float = 0.2,
    peculiar_velocity: float = 0.0,
    random_seed: Seed = None,
) -> Galaxies:
    """The observed galaxies, with noisy redshifts. `true_z` and `row` point back to the universe.

    Parameters
    ----------
    magnitude_limit, footprint
        As for `MagnitudeLimit`, on the column `magnitude`, and for `Hosts`.
    fraction
        The share of the galaxies that is kept at random.
    redshift_error
        Over 1 + z: one number, or one for each galaxy. Each `sigma_z` scales with the observed
        1 + z, so the Gaussian likelihood is exact.
    outlier_fraction, outlier_error
        The share of the redshifts that have this larger error.
    peculiar_velocity
        The rms along the line of sight, in km/s.
    """
    rng, z = np.random.default_rng(random_seed), universe["z"]
    error = np.hypot(np.broadcast_to(redshift_error, z.shape), peculiar_velocity / SPEED_OF_LIGHT)
    if not (0 < fraction <= 1 and 0 <= outlier_fraction <= 1):
        raise ValueError("fraction must be above 0 and at most 1, and outlier_fraction 0 to 1.")
    if not max(error.max(), outlier_error) <= MAX_RELATIVE_ERROR:
        raise ValueError(f"Redshift errors must be at most {MAX_RELATIVE_ERROR} (1 + z).")
    pixels = pixel_of(universe["ra"], universe["dec"])
    covered = 1.0 if footprint is None else sky_mask(footprint).at(pixels)
    keep = rng.random(len(z)) < fraction * covered
    if magnitude_limit is not None:
        limits = MagnitudeLimit("magnitude", magnitude_limit, "K").limits(universe)
        keep &= universe["magnitude"] <= limits.at(pixels)
    columns = {name: values[keep] for name, values in universe.table.items()}
    z, error = z[keep], error[keep]
    is_outlier = rng.random(len(z)) < outlier_fraction
    stretch = (1 + z) / true_over_measured(np.where(is_outlier, outlier_error, error), rng)
    columns |= {
        "z": stretch - 1,
        "sigma_z": error * stretch,
        "true_z": z,
        "row": np.flatnonzero(keep),
    }
    if outlier_fraction:
        columns["outlier_fraction"] = np.full(len(z), outlier_fraction)
        columns["outlier_sigma"] = outlier_error * stretch
    return Galaxies(columns)


def true_over_measured(scatter: Array, rng: np.random.Generator) -> Array:
    """Ratios r for which the truth's likelihood is Gaussian, with `scatter` times the measurement.

    Their density is Normal(r; 1, scatter) / r, which is drawn by rejection.
    """
    ratios, open_rows = np.ones(len(scatter)), np.flatnonzero(scatter)
    while open_rows.size:
        proposed, least = rng.normal(1, scatter[open_rows]), least_ratio(scatter[open_rows])
        accepted = (proposed > least) & (rng.random(len(proposed)) * proposed < least)
        ratios[open_rows[accepted]], open_rows = proposed[accepted], open_rows[~accepted]
    return ratios


def least_ratio(scatter: Any) -> Any:
    return np.maximum(1 - 6 * scatter, 0.1)
