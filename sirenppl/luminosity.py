"""Luminosity functions and K-corrections."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid

from sirenppl.data.columns import Array
from sirenppl.fiducial import Fiducial
from sirenppl.numerics.overrides import refuse_overrides

_NODES = 4096


@dataclass(frozen=True)
class Schechter:
    """The luminosity function of the hosts in one band, with magnitudes for h = 1.

    The density per magnitude is proportional to `x**(alpha + 1) * exp(-x)`, where
    `x = 10**(0.4 * (M_star - M))`. Only galaxies between `bright` and `faint` are hosts.
    `k_correction` is a NumPy function of redshift, in magnitudes.
    """

    M_star: float
    alpha: float
    bright: float
    faint: float
    k_correction: Callable[[Array], Array] = np.zeros_like

    def __post_init__(self) -> None:
        route = "Override log_density(M) for another shape, or give k_correction=."
        refuse_overrides(type(self), ("log_density",), route)
        if not self.bright < self.M_star < self.faint or not math.isfinite(self.alpha):
            raise ValueError(f"Magnitudes must rise from bright to M_star to faint, in {self}.")

    def luminosity(self, M: Array) -> Array:
        """In units of the luminosity at `M_star`."""
        return 10 ** (0.4 * (self.M_star - M))

    def log_density(self, M: Array) -> Array:
        x = self.luminosity(M)
        return (self.alpha + 1) * np.log(x) - x

    def holds(self, M: Array) -> Array:
        return (self.bright <= M) & (self.faint >= M)

    def modulus(self, z: Array, fiducial: Fiducial) -> Array:
        """Apparent less absolute magnitude."""
        return 5 * np.log10(fiducial.distance(z)) + 25 + self.k_correction(z)

    def share_brighter(self, M: Array, power: float = 0.0) -> Array:
        """The share of the hosts brighter than `M`, each weighted by luminosity**power."""
        return np.interp(M, *self.cumulative(power))

    def cumulative(self, power: float = 0.0) -> tuple[Array, Array]:
        M = np.linspace(self.bright, self.faint, _NODES)
        density = np.exp(self.log_density(M)) * self.luminosity(M) ** power
        running = cumulative_trapezoid(density, M, initial=0)
        return M, running / running[-1]


def _w1_correction(z: Array) -> Array:
    # The fit turns over beyond the redshifts that it was made for.
    return -np.polyval([-1.59, 1.33, 2.67, 0.0444], np.minimum(z, 1.0))


BANDS = {
    "K": Schechter(-23.39, -1.09, -27.0, -19.0, lambda z: -6 * np.log10(1 + z)),
    "bJ": Schechter(-19.66, -1.21, -22.0, -16.5, lambda z: (z + 6 * z**2) / (1 + 20 * z**3)),
    "W1": Schechter(-24.09, -1.12, -28.0, -16.6, _w1_correction),
}


def schechter(band: str | Schechter) -> Schechter:
    if isinstance(band, Schechter):
        return band
    if band not in BANDS:
        raise ValueError(f"band must be an sp.Schechter or one of {list(BANDS)}, got {band!r}.")
    return BANDS[band]
