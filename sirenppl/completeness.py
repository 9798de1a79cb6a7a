"""What share of the hosts a catalogue holds. For a constant share, give `Hosts` a number."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt

from sirenppl.data.columns import Array
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.sky import FINEST_ORDER
from sirenppl.data.sky_values import SkyValues, fullest_order
from sirenppl.fiducial import Fiducial
from sirenppl.luminosity import Schechter, schechter
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import Parameter, Tensor, parameter

__all__ = ["Complete", "Custom", "MagnitudeLimit", "VolumeLimit"]

_LIMIT_STEP = 0.02
_GALAXIES_PER_LIMIT = 50


class Completeness(Declared):
    """The catalogued share of the hosts is `fraction` times `shape(z, limit)`.

    Attributes
    ----------
    magnitude, band
        The column and the luminosity function, if the catalogue is cut by brightness.
    """

    fraction: Tensor = pt.constant(1.0)
    magnitude: str | None = None
    band: Schechter | None = None
    power: float | None = None
    z_max = math.inf
    _route = (
        "Give your function of redshift to sp.completeness.Custom, or a map of limits and an "
        "sp.Schechter to MagnitudeLimit."
    )

    def limits(self, galaxies: Galaxies) -> SkyValues:
        """The faintest apparent magnitude that counts, over the sky; -inf where none does."""
        return SkyValues.uniform(math.inf)

    def faintest(self, fiducial: Fiducial) -> float:
        """The faintest absolute magnitude that counts."""
        return math.inf

    def shape(self, z: Array, limit: Array, power: float, fiducial: Fiducial) -> Array:
        """For hosts that are weighted by luminosity**power. `z` and `limit` broadcast."""
        return np.ones_like(z)


class Constant(Completeness):
    def __init__(self, fraction: Parameter) -> None:
        self.fraction = parameter(fraction, "completeness", within=(0, 1))


class Complete(Completeness):
    """Every host is in the catalogue: none is missing at any redshift or in any direction."""


class Custom(Completeness):
    """Your own `fraction(z)`: a NumPy function giving the catalogued share of the hosts' weight.

    It is also the catalogue's redshift density over that of the volume.
    """

    def __init__(self, fraction: Callable[[Array], Array]) -> None:
        self._fraction = fraction

    def shape(self, z: Array, limit: Array, power: float, fiducial: Fiducial) -> Array:
        values = np.broadcast_to(np.asarray(self._fraction(z), float), z.shape)
        if (wrong := ~((values >= 0) & (values <= 1))).any():
            raise ValueError(
                f"The completeness must be between 0 and 1, but is {values[wrong][0]:.4g} "
                f"at z = {z[wrong][0]:.4g}."
            )
        return values


class MagnitudeLimit(Completeness):
    """The catalogue holds every galaxy brighter than `limit`. Fainter rows are not used.

    Parameters
    ----------
    magnitude
        The column of apparent magnitudes.
    limit
        A number; a HEALPix map in RING order, with NaN where nothing was observed; or "median",
        for a map of the catalogue's median magnitude in pixels of 50 galaxies or more on average.
        A map is rounded to 0.02 magnitudes.
    band
        "K", "bJ", "W1" or an `sp.Schechter`.
    power
        For weights from a column: their mean grows as luminosity**power. By default it is fitted.
    """

    band: Schechter
    magnitude: str

    def __init__(
        self, magnitude: str, limit: Any, band: str | Schechter, *, power: float | None = None
    ) -> None:
        if isinstance(limit, str) and limit != "median":
            raise ValueError(f"limit must be a number, a HEALPix map or 'median', got {limit!r}.")
        if not isinstance(limit, str) and np.ndim(limit) == 0 and not math.isfinite(limit):
            raise ValueError(f"limit must be finite, got {limit}.")
        self.magnitude, self._limit = magnitude, limit
        self.band, self.power = schechter(band), power

    def limits(self, galaxies: Galaxies) -> SkyValues:
        if isinstance(self._limit, str):
            found = self._medians(galaxies)
        elif np.ndim(self._limit):
            found = SkyValues.from_ring(self._limit, "The map of magnitude limits")
        else:
            return SkyValues.uniform(float(self._limit))
        rounded = np.floor(found.values / _LIMIT_STEP + 1e-6) * _LIMIT_STEP
        return found._replace(values=np.where(np.abs(rounded) < 100, rounded, -np.inf))

    def shape(self, z: Array, limit: Array, power: float, fiducial: Fiducial) -> Array:
        return self.band.share_brighter(limit - self.band.modulus(z, fiducial), power)

    def _medians(self, galaxies: Galaxies) -> SkyValues:
        import pandas as pd

        rows, finest = galaxies.sky_index
        magnitudes = galaxies.numbers(self.magnitude)[rows]
        order = fullest_order(finest[np.isfinite(magnitudes)], _GALAXIES_PER_LIMIT)
        medians = pd.Series(magnitudes).groupby(finest >> 2 * (FINEST_ORDER - order)).median()
        return SkyValues.of_pixels(medians.index.to_numpy(), order, medians.to_numpy(), np.nan)


class VolumeLimit(MagnitudeLimit):
    """Only the galaxies that would be brighter than `limit` even at `z_max`, out to `z_max`.

    They hold the share of the hosts' weight that the luminosity function gives. With
    `trace=True` they stand in for the fainter hosts too, as if these clustered alike.
    """

    def __init__(
        self,
        magnitude: str,
        limit: float,
        band: str | Schechter,
        z_max: float,
        *,
        trace: bool = False,
        power: float | None = None,
    ) -> None:
        super().__init__(magnitude, float(limit), band, power=power)
        if not 0 < z_max < math.inf:
            raise ValueError(f"z_max must be a positive number, got {z_max}.")
        self.z_max, self._trace = z_max, trace

    def faintest(self, fiducial: Fiducial) -> float:
        moduli = self.band.modulus(np.linspace(0.01, 1, 100) * self.z_max, fiducial)
        return self._limit - moduli.max()

    def shape(self, z: Array, limit: Array, power: float, fiducial: Fiducial) -> Array:
        share = self.band.share_brighter(np.array(self.faintest(fiducial)), power)
        return np.full_like(z, 1.0 if self._trace else share)
