"""The Gaussian-process mass model."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from sirenppl.data.columns import number
from sirenppl.gp import EvolvingProcess, GaussianProcess, hyperparameter
from sirenppl.mass.base import MassModel
from sirenppl.mass.shapes import (
    mass_range,
)
from sirenppl.numerics.parameters import (
    Parameter,
    Tensor,
    fixed_value,
)
from sirenppl.numerics.tables import share_below


class HSGP(MassModel):
    """`ln p(m) = -slope * ln m + GP(ln m)` between `low` and `high`, and zero outside.

    The process is stationary in ln m, so the model knows no mass scale. Choose a domain that is
    wider than the data at every H0 in the prior.

    Parameters
    ----------
    name
        The prefix of the variables that it adds to the model.
    kernel
        "matern52", "matern32" or "expquad".
    m_min, delta_m
        A minimum mass for both components, and the width of the taper above it.
    length_scale, amplitude, slope
        Each is a number, a variable or a `.dist()`. By default the length scale (in ln m) has a
        5% chance to be below 0.45, the amplitude 5% to be above 3, and the slope is Normal(2, 3).
    basis
        The number of basis functions. By default it resolves 99.75% of the length scale's prior.
    evolves_to
        A redshift. The process then also runs over ln(1 + z) up to it, and stays as it is beyond.
        The density is normalised at each redshift.
    evolution_scale
        The length scale in ln(1 + z). By default it is lognormal about twice the whole range.
    drift
        An evolving spectrum also slides as `(1 + z)**drift`, by default with Normal(0, 0.5).
        Without that, the process prefers features that stay put, and takes their drift for H0.
    """

    def __init__(
        self,
        name: str,
        low: float,
        high: float,
        *,
        kernel: str = "matern52",
        m_min: Parameter = None,
        delta_m: Parameter = None,
        length_scale: Parameter = None,
        amplitude: Parameter = None,
        slope: Parameter = None,
        basis: int | None = None,
        evolves_to: float | None = None,
        evolution_scale: Parameter = None,
        drift: Parameter = None,
    ) -> None:
        lowest, highest = mass_range(low, high, ("low", "high"))
        first, last = fixed_value(lowest), fixed_value(highest)
        if first is None or last is None:
            raise TypeError("The domain of an HSGP is fixed: low and high must be numbers.")
        if m_min is not None:
            lowest, _ = mass_range(m_min, high, ("m_min", "high"))
            delta_m = 0.0 if delta_m is None else delta_m
        elif delta_m is not None:
            raise ValueError("delta_m is the width of the taper above m_min, so give m_min too.")
        domain = (math.log(first), math.log(last))
        shared = domain, kernel, length_scale, amplitude, basis
        self._span = (
            None
            if evolves_to is None
            else math.log1p(number(evolves_to, "evolves_to", None, 0.01, 100))
        )
        if self._span:
            process: GaussianProcess = EvolvingProcess(
                name, self._span, evolution_scale, *shared, short=0.45, large=3.0
            )
            drift = pm.Normal.dist(0, 0.5) if drift is None else drift
            self._drift = hyperparameter(f"{name}_drift", drift)
        elif evolution_scale is None and drift is None:
            process = GaussianProcess(name, *shared, short=0.45, large=3.0)
        else:
            raise ValueError("evolution_scale and drift are for an evolving GP: give evolves_to.")
        self.process = process
        slope = hyperparameter(f"{name}_slope", pm.Normal.dist(2, 3) if slope is None else slope)

        def shape(log_m: Tensor, width: Tensor | None) -> Tensor:
            trend = (1 - slope) * (log_m - np.mean(domain))
            return pt.exp(trend + process(log_m)) * share_below(-domain[0], -log_m, width)

        super().__init__([(1, shape)], lowest, highest, delta_m)

    def log_scale(self, z: Tensor) -> Tensor:
        if self._span is None:
            return super().log_scale(z)
        return self._drift * pt.minimum(pt.log1p(z), self._span)

    def row_at(self, z: Tensor) -> Tensor | None:
        if self._span is None:
            return None
        return pt.minimum(pt.log1p(z) / self._span, 1.0) * (EvolvingProcess.ROWS - 1)
