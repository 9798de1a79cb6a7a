"""The probability that a merger is detected. `sp.Injections` measure it instead."""

import copy
import math
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from scipy import special

from sirenppl.data.columns import Array, in_unit, number
from sirenppl.data.digests import digest
from sirenppl.data.footprints import sky_mask
from sirenppl.data.sky import pixel_of
from sirenppl.data.sky_values import SkyValues
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import Parameter, Tensor, fixed_value, parameter, require_order
from sirenppl.numerics.tables import clip, interpolate

__all__ = ["DistanceBin", "DistanceCut", "GivenDistance", "Ignored", "SnrCut", "Tabulated"]

# A sharper cut is smoothed to this, which keeps the likelihood continuous.
_SMALLEST_SCATTER = 0.002
_SAMPLED_SCATTER = 0.02
_TABLE_STEP = 0.005
_NOISE_NODES = 15
_MOST_AT_FAR_END = 0.01
_SENSITIVITY_STEP = 0.02
_SENSITIVITIES = (0.05, 20.0)


class Selection(Declared):
    """A detection probability. By default it is the same in all directions.

    Attributes
    ----------
    width
        The shortest scale in ln(distance) over which it changes.
    measured, threshold
        The measured distances that can be detected, and the lowest measured SNR.
    footprint, sensitivity
        What `within` and `with_sensitivity` were given, or None.
    """

    _overridable = ("probability", "log_statistic")
    width = math.inf
    measured = (0.0, math.inf)
    threshold = 0.0
    footprint: SkyValues | None = None
    sensitivity: SkyValues | None = None

    def within(self, footprint: Any) -> Self:
        """The selection of events that were also chosen because they lie in a part of the sky.

        Parameters
        ----------
        footprint
            A HEALPix map in RING order: booleans, or the probability that an event which is
            measured in that pixel is chosen.

        Examples
        --------
        >>> north = np.arange(48) < 20
        >>> DistanceCut(190, 0.1).within(north)
        DistanceCut(190, 0.1) within a footprint
        """
        if self.footprint is not None:
            raise ValueError("This selection has a footprint already: give it only one.")
        chosen = copy.copy(self)
        chosen.footprint = sky_mask(footprint)
        return chosen

    def with_sensitivity(self, sensitivity: Any) -> Self:
        """The selection of a detector whose range varies over the sky.

        A merger at the distance D in a direction of sensitivity s is detected as one at D / s is.

        Parameters
        ----------
        sensitivity
            A HEALPix map in RING order of the relative range s, which is 0 or between 0.05 and 20.
            It is rounded to 2%.

        Examples
        --------
        >>> DistanceCut(190, 0.1).with_sensitivity(np.linspace(0.7, 1.3, 48))
        DistanceCut(190, 0.1) with a varying sensitivity
        """
        if self.sensitivity is not None:
            raise ValueError("This selection has a sensitivity already: give it only one.")
        found = SkyValues.from_ring(sensitivity, "The sensitivity")
        low, high = _SENSITIVITIES
        if not ((found.values == 0) | ((found.values >= low) & (found.values <= high))).all():
            raise ValueError(f"The sensitivity is a relative range: 0, or {low:g} to {high:g}.")
        steps = np.round(np.log(found.values.clip(low)) / _SENSITIVITY_STEP)
        varying = copy.copy(self)
        varying.sensitivity = found._replace(
            values=np.exp(steps * _SENSITIVITY_STEP) * (found.values > 0)
        )
        return varying

    def range_towards(self, direction: tuple[float, float] | None) -> float:
        """The relative range towards (ra, dec) in degrees."""
        if self.sensitivity is None:
            return 1.0
        if direction is None:
            raise ValueError("it has no direction, which a varying sensitivity needs.")
        if not (found := float(self.sensitivity.at(pixel_of(*direction)))):
            raise ValueError("the selection's sensitivity is zero in its direction.")
        return found

    def digest(self) -> str:
        """A hash of what it detects, however its arguments were written."""
        values = {
            name: (fixed_value(value), value.name)
            if isinstance(value, pt.TensorVariable)
            else value
            for name, value in vars(self).items()
            if name != "arguments"
        }
        return digest(type(self).__name__, values)

    def __repr__(self) -> str:
        footprint = " within a footprint" * (self.footprint is not None)
        sensitivity = " with a varying sensitivity" * (self.sensitivity is not None)
        return super().__repr__() + footprint + sensitivity

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        """At fixed redshifts, and at the wave's distances for those."""
        raise NotImplementedError

    def log_statistic(self, snr: float | None, distance: Array) -> Array:
        """ln of the factor in Z_i for a detection statistic that a localisation leaves out."""
        return np.zeros_like(distance)


class Ignored(Selection):
    """Every merger is detected. For real data this biases H0."""

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        return pt.ones(z.shape)


class GivenDistance(Selection):
    r"""The selection for dark sirens without masses, whatever their threshold was.

    Real detections depend on the masses, which a sky map leaves out. So each event's term is the
    density of its direction, given everything else that was measured, in which the probability of
    detection cancels:

    .. math:: \frac{Z_i}{\beta_i} = \frac{\int L_i(D, \Omega)\, n(z, \Omega)\, dz\, d\Omega}
              {\int L_i(D, \Omega)\, \bar n(z)\, dz\, d\Omega}

    Here :math:`n` is the density of mergers times :math:`(1 + z)^s`, and :math:`\bar n` its mean
    over the sky. H0 then comes from the galaxies alone, and an empty catalogue returns the prior.

    Parameters
    ----------
    mass_slope
        The exponent s, which is d ln(sensitive volume) / d ln(mass): 2.5 for neutron stars, and
        1.5 to 2.5 for black holes. It stands for the redshifting of the masses that are left out.
        A change of 1 moves the distances by about 0.3%.

    Examples
    --------
    >>> GivenDistance().mass_slope
    2.0
    """

    SLOPES = (0.0, 3.0)

    def __init__(self, mass_slope: float = 2.0) -> None:
        self.mass_slope = number(mass_slope, "GivenDistance: mass_slope", None, *self.SLOPES)


class DistanceCut(Selection):
    """Detected when the measured distance is below `threshold`, in Mpc.

    The measurement is Gaussian, with a width of `scatter` times the true distance.
    """

    def __init__(self, threshold: Parameter, scatter: Parameter) -> None:
        self._high = parameter(threshold, "threshold", "Mpc", positive=True)
        scatter = parameter(scatter, "scatter", within=(0, 1))
        self._scatter, fixed = pt.maximum(scatter, _SMALLEST_SCATTER), fixed_value(scatter)
        self.width = _SAMPLED_SCATTER if fixed is None else max(fixed, _SMALLEST_SCATTER)
        self.measured = (0.0, fixed_value(self._high) or math.inf)

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        return self._below(self._high, distance)

    def _below(self, threshold: Tensor, distance: Tensor) -> Tensor:
        return pt.erfc((1 - threshold / distance) / (self._scatter * math.sqrt(2))) / 2


class DistanceBin(DistanceCut):
    """Detected when the measured distance is between `low` and `high`; see `DistanceCut`."""

    def __init__(self, low: Parameter, high: Parameter, scatter: Parameter) -> None:
        super().__init__(high, scatter)
        self._low = parameter(low, "low", "Mpc", within=(0, math.inf))
        require_order(self._low, self._high, ("low", "high"))
        self.measured = (fixed_value(self._low) or 0.0, self.measured[1])

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        return self._below(self._high, distance) - self._below(self._low, distance)


class Tabulated(Selection):
    """A (redshift, distance) table of detection probabilities, at rising `z` and `distance` (Mpc).

    It is interpolated linearly, and keeps its first and last redshift's values beyond them. It
    keeps its value below the nearest distance. It must have fallen to 1% of its peak at the
    farthest, and is zero beyond. With `z=None`, `probability` depends on the distance alone.

    A table that changes with redshift describes redshifted masses. A `DarkSiren` therefore takes
    it as `GivenDistance`, with the table's own slope.
    """

    heaviest = math.inf
    """The largest source-frame mass of the binaries that it was made for."""

    def __init__(self, z: Array | None, distance: Array, probability: Array) -> None:
        self.z = np.zeros(1) if z is None else np.asarray(z, float)
        self.distance = np.asarray(in_unit(distance, "Mpc", "distance"), float)
        self.table = np.atleast_2d(np.asarray(probability, float))
        for name, axis, fewest in (("z", self.z, 1), ("distance", self.distance, 3)):
            if (
                axis.ndim != 1
                or len(axis) < fewest
                or not (np.diff(axis, prepend=-1e-300) > 0).all()
            ):
                raise ValueError(f"Tabulated: {name} must rise from 0 or more.")
        if self.table.shape != (len(self.z), len(self.distance)):
            raise ValueError(
                f"Tabulated: probability has the shape {self.table.shape}, for {len(self.z)} "
                f"redshifts and {len(self.distance)} distances."
            )
        if not ((self.table >= 0) & (self.table <= 1)).all() or not self.table.any():
            raise ValueError("Tabulated: probabilities must be between 0 and 1, and not all 0.")
        if self.table[:, -1].max() > _MOST_AT_FAR_END * self.table.max():
            raise ValueError(
                f"Tabulated: the probability is still {self.table[:, -1].max():.2g} at the "
                f"farthest distance, {self.distance[-1]:.4g} Mpc. Extend the table."
            )
        slopes = np.abs(np.diff(self.table)) / np.diff(self.distance) * self.distance[1:]
        self.width = max(0.4 * self.table.max() / slopes.max(), _TABLE_STEP)

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        nearest = max(self.distance[0], self.distance[1] / 1000)
        step = min(self.width / 10, 0.01)
        nodes = np.exp(np.arange(math.log(nearest), math.log(self.distance[-1]) + 2 * step, step))
        rows = [np.interp(nodes, self.distance, row, right=0) for row in self.table]
        values = np.concatenate([*rows, rows[-1], [0.0]])
        place = np.interp(z, self.z, np.arange(len(self.z)))
        along = clip(pt.log(distance / nearest) / step, 0, len(nodes) - 1)
        lower, upper = (interpolate(values, along + (place // 1 + k) * len(nodes)) for k in (0, 1))
        return lower + place % 1 * (upper - lower)


class SnrCut(Tabulated):
    """Detected when the measured SNR, which has unit Gaussian noise, exceeds `threshold`.

    The true SNR at a distance D is lognormal, with the median `median * (D / Gpc)**-slope` and the
    width `spread` in its logarithm. A cone, an error volume or a list of hosts leaves the SNR out.
    So its likelihood is multiplied by the density of its `snr`, or without one by the probability
    of detection.
    """

    def __init__(self, threshold: float, median: float, spread: float, slope: float = 1.0) -> None:
        self.threshold = number(threshold, "SnrCut: threshold", None, 7, 1e5)
        self.median = number(median, "SnrCut: median", None, 1e-3, 1e7)
        self.spread = number(spread, "SnrCut: spread", None, 0.05, 3)
        self.slope = number(slope, "SnrCut: slope", None, 0.1, 3)
        middle = 1000 * (self.median / self.threshold) ** (1 / self.slope)
        reach = math.hypot(self.spread, 2 / self.threshold) / self.slope
        distance = middle * np.exp(np.linspace(-7, 7, 3000) * reach)
        super().__init__(None, distance, np.exp(self.log_statistic(None, distance)).clip(max=1))

    def log_median(self, distance: Array) -> Array:
        return math.log(self.median) - self.slope * np.log(distance / 1000)

    def log_statistic(self, snr: float | None, distance: Array) -> Array:
        noise, weights = np.polynomial.hermite_e.hermegauss(_NOISE_NODES)
        true = (self.threshold if snr is None else snr) - noise
        pulls = (self.log_median(distance)[:, None] - np.log(true)) / self.spread
        if snr is None:
            values = special.log_ndtr(pulls)
        else:
            values = -(pulls**2) / 2 - np.log(true * self.spread * math.sqrt(math.tau))
        return special.logsumexp(values, axis=1, b=weights / weights.sum())
