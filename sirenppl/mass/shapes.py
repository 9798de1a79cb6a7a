"""The pieces from which mass models are made."""

from collections.abc import Callable
from typing import Any

import pytensor.tensor as pt

from sirenppl.numerics.parameters import (
    Parameter,
    Tensor,
    parameter,
    require_order,
)
from sirenppl.numerics.tables import clip, share_below

_PEAK_REACH = 5
# The taper stops at exp(-200), so that a ratio of two tapers is never 0 / 0.
_TAPER_FLOOR = 1 / 200

type Shape = Callable[[Tensor, Tensor | None], Tensor]
"""An unnormalised density in ln m, from ln m and the width of the cell to average edges over."""


def smooth_step(x: Tensor, width: Tensor) -> Tensor:
    """Rises from 0 at x = 0 to 1 at x = `width`."""
    rise = clip(x / pt.maximum(width, 1e-12), _TAPER_FLOOR, 1 - _TAPER_FLOOR)
    return pt.sigmoid(1 / (1 - rise) - 1 / rise)


def broken(alpha_1: Parameter, alpha_2: Parameter, m_break: Tensor) -> Shape:
    below, above, log_break = (
        parameter(alpha_1, "alpha_1"),
        parameter(alpha_2, "alpha_2"),
        pt.log(m_break),
    )
    return lambda log_m, width: pt.exp(
        (1 - pt.where(log_m < log_break, below, above)) * (log_m - log_break)
    )


def with_two_peaks(
    smooth: Shape,
    m_max: Tensor,
    peak_fraction: Parameter,
    low_fraction: Parameter,
    *peaks: Parameter,
) -> tuple[list[tuple[Any, Shape]], Tensor]:
    """The mixture, and where it ends. `peaks` are each one's mean and width, the lower first."""
    share = checked_fraction(peak_fraction, "peak_fraction")
    low_share = checked_fraction(low_fraction, "low_fraction")
    low, low_end = gaussian_peak(peaks[0], peaks[1], "low")
    high, high_end = gaussian_peak(peaks[2], peaks[3], "high")
    mixture = [
        (1 - share, up_to(m_max, smooth)),
        (share * low_share, low),
        (share * (1 - low_share), high),
    ]
    return mixture, pt.maximum(m_max, pt.maximum(low_end, high_end))


def mass_range(
    low: Parameter, high: Parameter, names: tuple[str, str] = ("m_min", "m_max")
) -> tuple[Tensor, Tensor]:
    low = parameter(low, names[0], "solMass", positive=True)
    high = parameter(high, names[1], "solMass", positive=True)
    require_order(low, high, names)
    return low, high


def checked_fraction(value: Parameter, name: str) -> Tensor:
    return parameter(value, name, within=(0, 1))


def power_law(alpha: Parameter, m_min: Tensor) -> Shape:
    exponent = 1 - parameter(alpha, "alpha")
    return lambda log_m, width: pt.exp(exponent * (log_m - pt.log(m_min)))


def up_to(end: Tensor, shape: Shape) -> Shape:
    return lambda log_m, width: shape(log_m, width) * share_below(pt.log(end), log_m, width)


def gaussian_peak(mean: Parameter, sigma: Parameter, name: str) -> tuple[Shape, Tensor]:
    """A Gaussian in m, and where it ends."""
    mean = parameter(mean, f"{name}_mean", "solMass", positive=True)
    sigma = parameter(sigma, f"{name}_width", "solMass", positive=True)
    end = mean + _PEAK_REACH * sigma

    def shape(log_m: Tensor, width: Tensor | None) -> Tensor:
        return pt.exp(log_m - ((pt.exp(log_m) - mean) / sigma) ** 2 / 2)

    return up_to(end, shape), end
