"""Distributions of the primary's source-frame mass, in solar masses.

The parametric models follow the convention of the LVK's cosmology papers: slopes are `-alpha`, a
peak ends five widths above its mean, and the low-mass taper multiplies the whole mixture, which is
then normalised again.
"""

from sirenppl.mass.base import Custom
from sirenppl.mass.parametric import BrokenPowerLaw, FullPop, MultiPeak, PowerLaw, PowerLawPeak
from sirenppl.mass.process import HSGP

__all__ = ["HSGP", "BrokenPowerLaw", "Custom", "FullPop", "MultiPeak", "PowerLaw", "PowerLawPeak"]
