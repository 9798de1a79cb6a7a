"""The fixed cosmology in which data are prepared."""

from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt

from sirenppl.cosmology import Cosmology, FlatLambdaCDM
from sirenppl.data.columns import Array
from sirenppl.data.galaxies import SPEED_OF_LIGHT
from sirenppl.data.priors import PLANCK15_LAL
from sirenppl.numerics.evaluation import evaluate_fixed


class Fiducial:
    """A fixed cosmology as NumPy functions of redshift, for preparing data."""

    HUBBLE_DISTANCE = SPEED_OF_LIGHT / 100
    """In Mpc / h."""

    def __init__(self, cosmology: Cosmology) -> None:
        self._log_z = np.linspace(np.log(1e-10), np.log(1e4), 16_384)
        z, scale = pt.constant(np.exp(self._log_z)), cosmology.hubble_distance
        tables = [
            pt.log(cosmology.luminosity_distance(z) * cosmology.H0 / 100),
            pt.log(cosmology.differential_comoving_volume(z) / scale**3),
            cosmology.H0 / 100,
            cosmology.Om0,
        ]
        self._log_distance, self._log_volume, *numbers = evaluate_fixed(tables, "A fiducial")
        self.h, self.Om0 = map(float, numbers)

    @staticmethod
    def of(cosmology: Cosmology | None = None) -> "Fiducial":
        """By default, of Planck15_LAL."""
        return _default_fiducial() if cosmology is None else Fiducial(cosmology)

    def distance(self, z: Any) -> Array:
        """Light's luminosity distance, in Mpc / h."""
        return np.exp(np.interp(np.log(z), self._log_z, self._log_distance))

    def redshift(self, distance: Any) -> Array:
        """The inverse of `distance`."""
        return np.exp(np.interp(np.log(distance), self._log_distance, self._log_z))

    def volume(self, z: Any) -> Array:
        """dVc / dz per steradian, in cubed Hubble distances."""
        return np.exp(np.interp(np.log(z), self._log_z, self._log_volume))


@cache
def _default_fiducial() -> Fiducial:
    return Fiducial(FlatLambdaCDM(PLANCK15_LAL.H0, PLANCK15_LAL.Om0))
