"""The probability that a merger is detected. `sp.Injections` measure it instead."""

import math

import numpy as np
import pytensor.tensor as pt

from sirenppl.data.columns import Array, in_unit
from sirenppl.numerics.parameters import Parameter, Tensor, fixed_value, parameter, require_order
from sirenppl.numerics.tables import clip, interpolate

__all__ = ["DistanceBin", "DistanceCut", "Ignored", "Tabulated"]

# A sharper cut is smoothed to this, which keeps the likelihood continuous.
_SMALLEST_SCATTER = 0.002
_SAMPLED_SCATTER = 0.02
_TABLE_STEP = 0.005
_MOST_AT_FAR_END = 0.01


class Selection:
    """A detection probability that is the same in all directions.

    Attributes
    ----------
    width
        The shortest scale in ln(distance) over which it changes.
    measured
        The measured distances that can be detected.
    """

    width = math.inf
    measured = (0.0, math.inf)

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        """At fixed redshifts, and at the wave's distances for those."""
        raise NotImplementedError


class Ignored(Selection):
    """Every merger is detected. For real data this biases H0."""

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        return pt.ones(z.shape)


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
    """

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
