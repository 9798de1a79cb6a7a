"""Distributions of the primary's source-frame mass, in solar masses.

The parametric models follow the convention of the LVK's cosmology papers: slopes are `-alpha`, a
peak ends five widths above its mean, and the low-mass taper multiplies the whole mixture, which is
then normalised again.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from sirenppl.gp import GaussianProcess, hyperparameter
from sirenppl.numerics.parameters import (
    Parameter,
    Tensor,
    fixed_value,
    parameter,
    require_order,
    tensor,
)
from sirenppl.numerics.tables import Cells, share_below

__all__ = ["HSGP", "BrokenPowerLaw", "Custom", "MultiPeak", "PowerLaw", "PowerLawPeak"]

CELLS = 1024
_PEAK_REACH = 5
# The taper stops at exp(-200), so that a ratio of two tapers is never 0 / 0.
_TAPER_FLOOR = 1 / 200

type Shape = Callable[[Tensor, Tensor | None], Tensor]
"""An unnormalised density in ln m, from ln m and the width of the cell to average edges over."""


class MassModel:
    """A mixture of shapes between `lowest` and `highest`, times a taper above `lowest`.

    `delta_m=None` says that `lowest` bounds the primary only, and is no physical minimum mass.
    """

    process: GaussianProcess | None = None

    def __init__(
        self,
        mixture: list[tuple[Any, Shape]],
        lowest: Tensor,
        highest: Tensor,
        delta_m: Parameter,
    ) -> None:
        self._mixture, self.lowest, self.highest = mixture, lowest, highest
        self.delta_m = None
        if delta_m is not None:
            self.delta_m = parameter(delta_m, "delta_m", "solMass", within=(0, np.inf))
        self.cells = Cells(pt.log(lowest), pt.log(highest), CELLS)

    def pdf(self, m: Any) -> Tensor:
        """The normalised density per solar mass."""
        m = tensor(m, "m", "solMass")
        inside = (m >= self.lowest) & (m <= self.highest)
        m = pt.where(inside, m, pt.sqrt(self.lowest * self.highest))
        density = self._tapered(pt.log(m), None) / self.cells.integral(self._on_cells)
        return pt.where(inside, density / m, 0.0)

    def cell_density(self) -> Tensor:
        """The normalised density per ln m in each of `cells`."""
        return self._on_cells / self.cells.integral(self._on_cells)

    def taper(self, log_m: Tensor) -> Any:
        """The factor that rises smoothly from 0 at `lowest` to 1 at `lowest + delta_m`."""
        if self.delta_m is None or fixed_value(self.delta_m) == 0:
            return 1.0
        rise = (pt.exp(log_m) - self.lowest) / pt.maximum(self.delta_m, 1e-12)
        rise = pt.clip(rise, _TAPER_FLOOR, 1 - _TAPER_FLOOR)
        return pt.sigmoid(1 / (1 - rise) - 1 / rise)

    @cached_property
    def _on_cells(self) -> Tensor:
        return self._tapered(self.cells.centres, self.cells.width)

    def _tapered(self, log_m: Tensor, width: Tensor | None) -> Tensor:
        if len(self._mixture) == 1:
            return self._mixture[0][1](log_m, width) * self.taper(log_m)
        cells = self.cells
        parts = [
            share * shape(log_m, width) / cells.integral(shape(cells.centres, cells.width))
            for share, shape in self._mixture
        ]
        return pt.add(*parts) * self.taper(log_m)


class PowerLaw(MassModel):
    """`m**-alpha` between `m_min` and `m_max`, tapered over `delta_m` above `m_min`."""

    def __init__(
        self, alpha: Parameter, m_min: Parameter, m_max: Parameter, delta_m: Parameter = 0.0
    ) -> None:
        m_min, m_max = _mass_range(m_min, m_max)
        super().__init__([(1, _power_law(alpha, m_min))], m_min, m_max, delta_m)


class BrokenPowerLaw(MassModel):
    """Slope `-alpha_1` below and `-alpha_2` above `m_min + break_fraction * (m_max - m_min)`."""

    def __init__(
        self,
        alpha_1: Parameter,
        alpha_2: Parameter,
        m_min: Parameter,
        m_max: Parameter,
        delta_m: Parameter,
        break_fraction: Parameter,
    ) -> None:
        m_min, m_max = _mass_range(m_min, m_max)
        below, above = parameter(alpha_1, "alpha_1"), parameter(alpha_2, "alpha_2")
        log_break = pt.log(m_min + _fraction(break_fraction, "break_fraction") * (m_max - m_min))

        def shape(log_m: Tensor, width: Tensor | None) -> Tensor:
            return pt.exp((1 - pt.where(log_m < log_break, below, above)) * (log_m - log_break))

        super().__init__([(1, shape)], m_min, m_max, delta_m)


class PowerLawPeak(MassModel):
    """A power law and a Gaussian peak, which holds `peak_fraction` before the taper.

    The peak may reach beyond `m_max`.
    """

    def __init__(
        self,
        alpha: Parameter,
        m_min: Parameter,
        m_max: Parameter,
        delta_m: Parameter,
        peak_fraction: Parameter,
        peak_mean: Parameter,
        peak_width: Parameter,
    ) -> None:
        m_min, m_max = _mass_range(m_min, m_max)
        share = _fraction(peak_fraction, "peak_fraction")
        peak, end = _peak(peak_mean, peak_width, "peak")
        mixture = [(1 - share, _up_to(m_max, _power_law(alpha, m_min))), (share, peak)]
        super().__init__(mixture, m_min, pt.maximum(m_max, end), delta_m)


class MultiPeak(MassModel):
    """A power law and two Gaussian peaks.

    The peaks hold `peak_fraction`, and the lower one has `low_fraction` of that. Give priors that
    keep `low_mean` below `high_mean`, or the two can swap.
    """

    def __init__(
        self,
        alpha: Parameter,
        m_min: Parameter,
        m_max: Parameter,
        delta_m: Parameter,
        peak_fraction: Parameter,
        low_fraction: Parameter,
        low_mean: Parameter,
        low_width: Parameter,
        high_mean: Parameter,
        high_width: Parameter,
    ) -> None:
        m_min, m_max = _mass_range(m_min, m_max)
        share = _fraction(peak_fraction, "peak_fraction")
        low_share = _fraction(low_fraction, "low_fraction")
        low, low_end = _peak(low_mean, low_width, "low")
        high, high_end = _peak(high_mean, high_width, "high")
        mixture = [
            (1 - share, _up_to(m_max, _power_law(alpha, m_min))),
            (share * low_share, low),
            (share * (1 - low_share), high),
        ]
        super().__init__(mixture, m_min, pt.maximum(m_max, pt.maximum(low_end, high_end)), delta_m)


class Custom(MassModel):
    """Your own `density(m)` per solar mass between `m_min` and `m_max`, in any normalisation.

    Write it with `pytensor.tensor` or `pm.math`. It may use any of the model's variables, and
    should be continuous in them.

    Examples
    --------
    >>> round(float(Custom(lambda m: 1 / m, 5, 50).pdf(10).eval()), 5)
    0.04343
    """

    def __init__(
        self,
        density: Callable[[Tensor], Tensor],
        m_min: Parameter,
        m_max: Parameter,
        delta_m: Parameter = 0.0,
    ) -> None:
        def shape(log_m: Tensor, width: Tensor | None) -> Tensor:
            return density(pt.exp(log_m)) * pt.exp(log_m)

        super().__init__([(1, shape)], *_mass_range(m_min, m_max), delta_m)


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
    ) -> None:
        lowest, highest = _mass_range(low, high, ("low", "high"))
        first, last = fixed_value(lowest), fixed_value(highest)
        if first is None or last is None:
            raise TypeError("The domain of an HSGP is fixed: low and high must be numbers.")
        if m_min is not None:
            lowest, _ = _mass_range(m_min, high, ("m_min", "high"))
            delta_m = 0.0 if delta_m is None else delta_m
        elif delta_m is not None:
            raise ValueError("delta_m is the width of the taper above m_min, so give m_min too.")
        domain = (math.log(first), math.log(last))
        self.process = process = GaussianProcess(
            name, domain, kernel, length_scale, amplitude, basis, short=0.45, large=3.0
        )
        slope = hyperparameter(f"{name}_slope", pm.Normal.dist(2, 3) if slope is None else slope)

        def shape(log_m: Tensor, width: Tensor | None) -> Tensor:
            trend = (1 - slope) * (log_m - np.mean(domain))
            return pt.exp(trend + process(log_m)) * share_below(-domain[0], -log_m, width)

        super().__init__([(1, shape)], lowest, highest, delta_m)


def _mass_range(
    low: Parameter, high: Parameter, names: tuple[str, str] = ("m_min", "m_max")
) -> tuple[Tensor, Tensor]:
    low = parameter(low, names[0], "solMass", positive=True)
    high = parameter(high, names[1], "solMass", positive=True)
    require_order(low, high, names)
    return low, high


def _fraction(value: Parameter, name: str) -> Tensor:
    return parameter(value, name, within=(0, 1))


def _power_law(alpha: Parameter, m_min: Tensor) -> Shape:
    exponent = 1 - parameter(alpha, "alpha")
    return lambda log_m, width: pt.exp(exponent * (log_m - pt.log(m_min)))


def _up_to(end: Tensor, shape: Shape) -> Shape:
    return lambda log_m, width: shape(log_m, width) * share_below(pt.log(end), log_m, width)


def _peak(mean: Parameter, sigma: Parameter, name: str) -> tuple[Shape, Tensor]:
    """A Gaussian in m, and where it ends."""
    mean = parameter(mean, f"{name}_mean", "solMass", positive=True)
    sigma = parameter(sigma, f"{name}_width", "solMass", positive=True)
    end = mean + _PEAK_REACH * sigma

    def shape(log_m: Tensor, width: Tensor | None) -> Tensor:
        return pt.exp(log_m - ((pt.exp(log_m) - mean) / sigma) ** 2 / 2)

    return _up_to(end, shape), end
