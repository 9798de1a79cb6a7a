"""LISA's localisations: Gaussian error volumes, and ready lists of hosts."""

import math
from typing import Any, Literal

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, number, require
from sirenppl.data.localisations import SMALLEST_SCATTER, checked_direction
from sirenppl.data.sky import direction_of, tangent_axes

LIST_REDSHIFT_ERROR = 0.0023
"""Of a listed host, over 1 + z, unless it is given."""
MAX_SKY_ERROR = 10.0
_OBLIQUITY = math.radians(23.4392911)


def lensing_scatter(z: Any) -> Any:
    """The fractional scatter of a distance from weak lensing (Hirata et al. 2010, halved).

    >>> round(float(lensing_scatter(1.0)), 4)
    0.0146
    """
    return 0.5 * 0.066 * (4 * (1 - (1 + z) ** -0.25)) ** 1.8


class ErrorVolume:
    """A Gaussian likelihood about (`ra`, `dec`) in degrees and `distance` in Mpc.

    Parameters
    ----------
    covariance
        3 x 3, in (Mpc, degrees of ra x cos dec, degrees of dec).
    lensing
        A factor on the weak-lensing scatter, which grows with the true redshift and is added to
        the distance's variance.
    snr
        The measured signal-to-noise ratio, for `selection.SnrCut`.
    """

    @checked_call
    def __init__(
        self,
        ra: float,
        dec: float,
        distance: float,
        covariance: Any,
        lensing: float = 1.0,
        *,
        snr: float | None = None,
    ) -> None:
        self.ra, self.dec = checked_direction(ra, dec, "ErrorVolume")
        self.distance = number(distance, "ErrorVolume: distance", "Mpc", 0.1, 1e6)
        self.covariance = _positive_definite(covariance)
        self.lensing = number(lensing, "ErrorVolume: lensing", None, 0, 10)
        self.snr = None if snr is None else number(snr, "ErrorVolume: snr", None, 0, 1e6)
        scatter = np.linalg.inv(self.covariance)[0, 0] ** -0.5 / self.distance
        if not SMALLEST_SCATTER <= scatter <= 1:
            raise ValueError(
                f"ErrorVolume: in a given direction the distance's error is {scatter:.3g} of the "
                f"distance; it must be {SMALLEST_SCATTER:g} to 1. The covariance begins with Mpc^2."
            )
        if (widest := np.linalg.eigvalsh(self.covariance[1:, 1:])[-1] ** 0.5) > MAX_SKY_ERROR:
            raise ValueError(
                f"ErrorVolume: the direction's error is {widest:.3g} degrees. Beyond "
                f"{MAX_SKY_ERROR:g} it is no Gaussian: use a SkyMap."
            )

    @classmethod
    def from_fisher(
        cls,
        distance: float,
        cos_theta: float,
        phi: float,
        covariance: Any,
        *,
        frame: Literal["ecliptic", "equatorial"],
        **options: Any,
    ) -> "ErrorVolume":
        """From a covariance in (Mpc, cos theta, phi): colatitude, and longitude in radians.

        It is the inverse of the Fisher matrix. `options` are `lensing` and `snr`.
        """
        if frame not in ("ecliptic", "equatorial"):
            raise ValueError(f"frame must be 'ecliptic' or 'equatorial', got {frame!r}.")
        cos_theta = number(cos_theta, "cos_theta", None, -1 + 1e-12, 1 - 1e-12)
        phi = number(phi, "phi, in radians,", "rad", -math.tau, math.tau)
        tilt, sine = _OBLIQUITY * (frame == "ecliptic"), math.sqrt(1 - cos_theta**2)
        cos, sin = math.cos(tilt), math.sin(tilt)
        own_axes = tangent_axes(math.degrees(phi), math.degrees(math.asin(cos_theta)))
        axes = own_axes @ np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
        ra, dec = direction_of(axes[0])
        jacobian = np.eye(3)
        stretch = np.degrees([[0, sine], [1 / sine, 0]])
        jacobian[1:, 1:] = tangent_axes(ra, dec)[1:] @ axes[1:].T @ stretch
        turned = jacobian @ _positive_definite(covariance) @ jacobian.T
        return cls(float(ra), float(dec), distance, turned, **options)

    def measured_distance(self) -> tuple[float, float]:
        """With the detector's error, in Mpc."""
        return self.distance, self.covariance[0, 0] ** 0.5

    def __repr__(self) -> str:
        area = math.tau * np.linalg.det(self.covariance[1:, 1:]) ** 0.5
        return (
            f"<ErrorVolume at ({self.ra:.4g}, {self.dec:.4g}): {area:.3g} deg2, "
            f"{self.distance:.4g} +- {self.covariance[0, 0] ** 0.5:.3g} Mpc>"
        )


class HostList:
    """An event's measured `distance` in Mpc, and the redshifts `z` of its candidate hosts.

    Parameters
    ----------
    scatter
        The detector's error, as a fraction of the measured distance.
    weights
        Each candidate's probability from its direction. They are scaled to add up to 1.
    z_range
        The redshifts between which the list was cut.
    sigma_z
        The redshifts' absolute errors; by default 0.0023 (1 + z).
    lensing, snr
        As for `ErrorVolume`.
    """

    @checked_call
    def __init__(
        self,
        distance: float,
        scatter: float,
        z: Any,
        weights: Any,
        z_range: tuple[float, float],
        *,
        sigma_z: Any = None,
        lensing: float = 1.0,
        snr: float | None = None,
    ) -> None:
        self.distance = number(distance, "The distance", "Mpc", 0.1, 1e6)
        self.scatter = number(scatter, "The distance's fractional error", None, SMALLEST_SCATTER, 1)
        self.z, weights = (np.array(values, float, ndmin=1) for values in (z, weights))
        if not self.z.size:
            raise ValueError("The list of hosts is empty.")
        if self.z.ndim > 1 or weights.shape != self.z.shape:
            raise ValueError(f"There are {self.z.shape} redshifts and {weights.shape} weights.")
        require(np.isfinite(weights) & (weights >= 0), weights, "A weight is negative or missing")
        require((self.z > 0) & (self.z <= 20), self.z, "A host's redshift is not within 0 to 20")
        errors = LIST_REDSHIFT_ERROR * (1 + self.z) if sigma_z is None else sigma_z
        self.sigma_z = np.array(np.broadcast_to(errors, self.z.shape), float)
        require((self.sigma_z >= 0) & (self.sigma_z < 5), self.sigma_z, "sigma_z is out of range")
        self.z_range = low, high = float(z_range[0]), float(z_range[1])
        if not 0 <= low < high <= 20:
            raise ValueError(f"z_range must rise within 0 to 20, got {z_range}.")
        if not weights[(self.z >= low) & (self.z <= high)].any():
            raise ValueError(f"No host has any weight between z = {low:g} and {high:g}.")
        self.weights = weights / weights.sum()
        self.lensing = number(lensing, "lensing", None, 0, 10)
        self.snr = None if snr is None else number(snr, "The SNR", None, 0, 1e6)

    def measured_distance(self) -> tuple[float, float]:
        """With the detector's error, in Mpc."""
        return self.distance, self.scatter * self.distance

    def __repr__(self) -> str:
        return (
            f"<HostList: {len(self.z)} hosts at z = {self.z_range[0]:.3g} to "
            f"{self.z_range[1]:.3g}; {self.distance:.4g} Mpc +- {self.scatter:.1%}>"
        )


def _positive_definite(covariance: Any) -> Array:
    matrix = np.array(covariance, float)
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        raise ValueError("ErrorVolume: the covariance must be 3 x 3 finite numbers.")
    if (np.diag(matrix) > 0).all():
        correlation = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
        if not np.allclose(correlation, correlation.T, atol=1e-5):
            raise ValueError("ErrorVolume: the covariance is not symmetric.")
        if np.linalg.eigvalsh(correlation)[0] > 1e-10:
            return (matrix + matrix.T) / 2
    raise ValueError("ErrorVolume: the covariance is not positive definite.")
