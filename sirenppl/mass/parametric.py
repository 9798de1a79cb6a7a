"""The LVK's parametric mass models."""

import numpy as np
import pytensor.tensor as pt

from sirenppl.mass.base import MassModel
from sirenppl.mass.shapes import (
    broken,
    checked_fraction,
    gaussian_peak,
    mass_range,
    power_law,
    smooth_step,
    up_to,
    with_two_peaks,
)
from sirenppl.numerics.parameters import (
    Parameter,
    Tensor,
    parameter,
)


class PowerLaw(MassModel):
    """`m**-alpha` between `m_min` and `m_max`, tapered over `delta_m` above `m_min`."""

    def __init__(
        self, alpha: Parameter, m_min: Parameter, m_max: Parameter, delta_m: Parameter = 0.0
    ) -> None:
        m_min, m_max = mass_range(m_min, m_max)
        super().__init__([(1, power_law(alpha, m_min))], m_min, m_max, delta_m)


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
        m_min, m_max = mass_range(m_min, m_max)
        m_break = m_min + checked_fraction(break_fraction, "break_fraction") * (m_max - m_min)
        super().__init__([(1, broken(alpha_1, alpha_2, m_break))], m_min, m_max, delta_m)


class PowerLawPeak(MassModel):
    """A power law and a Gaussian peak, which holds `peak_fraction` before the taper.

    The peak ends five widths above its mean, which may be beyond `m_max`. With
    `pairing.PowerLaw` the secondary ends at `m_max` even then.

    Parameters
    ----------
    alpha, m_min, m_max
        The power law is `m**-alpha` between these masses, in solar masses.
    delta_m
        The width of the taper above `m_min`, in solar masses.
    peak_fraction, peak_mean, peak_width
        The peak's share, and its mean and standard deviation in solar masses.

    Examples
    --------
    >>> float(PowerLawPeak(3.4, 5, 50, 4.8, 0.04, 40, 6).highest.eval())
    70.0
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
        m_min, m_max = mass_range(m_min, m_max)
        share = checked_fraction(peak_fraction, "peak_fraction")
        peak, end = gaussian_peak(peak_mean, peak_width, "peak")
        mixture = [(1 - share, up_to(m_max, power_law(alpha, m_min))), (share, peak)]
        super().__init__(mixture, m_min, pt.maximum(m_max, end), delta_m)
        self.highest_secondary = m_max


class MultiPeak(MassModel):
    """A power law and two Gaussian peaks.

    The peaks hold `peak_fraction`, and the lower one has `low_fraction` of that. Give priors that
    keep `low_mean` below `high_mean`, or the two can swap. The other parameters, and the upper
    ends of both masses, are as in `PowerLawPeak`.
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
        m_min, m_max = mass_range(m_min, m_max)
        peaks = peak_fraction, low_fraction, low_mean, low_width, high_mean, high_width
        mixture, highest = with_two_peaks(power_law(alpha, m_min), m_max, *peaks)
        super().__init__(mixture, m_min, highest, delta_m)
        self.highest_secondary = m_max


class FullPop(MassModel):
    """Neutron stars and black holes: a broken power law and two peaks, with a gap between the two.

    This is the LVK cosmology papers' FullPop-4.0, which goes with `pairing.Broken`. The gap takes
    away the share `depth`, from `m_left` to `m_right`, with edges `delta_left` and `delta_right`
    wide. The slope breaks at `m_break`, midway between the inner ends of those edges. The peaks
    are `MultiPeak`'s. The tapers are `delta_min` wide above `m_min`, and `delta_max` wide below
    the spectrum's end. All masses and widths are in solar masses.

    As in gwcosmo and icarogw, `m_max` ends the power law alone. A peak that reaches further, to
    five widths above its mean, sets the spectrum's end, for both masses.
    """

    def __init__(
        self,
        *,
        alpha_1: Parameter,
        alpha_2: Parameter,
        m_min: Parameter,
        m_max: Parameter,
        delta_min: Parameter,
        delta_max: Parameter,
        m_left: Parameter,
        m_right: Parameter,
        delta_left: Parameter,
        delta_right: Parameter,
        depth: Parameter,
        peak_fraction: Parameter,
        low_fraction: Parameter,
        low_mean: Parameter,
        low_width: Parameter,
        high_mean: Parameter,
        high_width: Parameter,
    ) -> None:
        m_min, m_max = mass_range(m_min, m_max)
        m_left, m_right = mass_range(m_left, m_right, ("m_left", "m_right"))
        widths = {"delta_left": delta_left, "delta_right": delta_right, "delta_max": delta_max}
        left, right, top = (
            parameter(v, k, "solMass", within=(0, np.inf)) for k, v in widths.items()
        )
        self.m_break = (m_left + left + m_right - right) / 2
        self._depth = checked_fraction(depth, "depth")
        peaks = peak_fraction, low_fraction, low_mean, low_width, high_mean, high_width
        mixture, highest = with_two_peaks(broken(alpha_1, alpha_2, self.m_break), m_max, *peaks)
        self._edges = (
            (m_left + left / 2, left),
            (m_right - right / 2, right),
            (highest - top / 2, top),
        )
        super().__init__(mixture, m_min, highest, delta_min)

    def _tapered(self, log_m: Tensor, width: Tensor | None) -> Tensor:
        def above(middle: Tensor, size: Tensor) -> Tensor:
            # An edge within one cell would make the likelihood a staircase in its position.
            size = size if width is None else pt.maximum(size, 3 * width * middle)
            return smooth_step(pt.exp(log_m) - middle + size / 2, size)

        left, right, top = (above(*edge) for edge in self._edges)
        notch = 1 - self._depth * left * (1 - right)
        return super()._tapered(log_m, width) * notch * (1 - top)
