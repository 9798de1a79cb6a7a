"""Galaxies that a `Hosts` loses for a reason that its user did not declare."""

from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from sirenppl.data.columns import Array
from sirenppl.data.sky import FINEST_ORDER, Tiles
from sirenppl.fiducial import Fiducial
from sirenppl.hosts.cells import NEAREST
from sirenppl.hosts.extent import Survey
from sirenppl.hosts.kernels import Redshifts
from sirenppl.luminosity import Schechter

MAGNITUDE_FLAG = 50.0
"""A magnitude this far from zero, such as 99, stands for a missing one."""
_PLAUSIBLE_WIDTHS = 2.0
_MAGNITUDES = np.linspace(-7, 15, 2048)
_GALAXIES_PER_PIXEL = 15
_FINEST_CHECKED_ORDER = 7
_VACANT = 0.1


class Loss(NamedTuple):
    """A share of the galaxies, and the end of a sentence about them that names the cause."""

    share: float
    cause: str


def beyond_band(
    band: Schechter, magnitudes: Array, limits: Array, redshifts: Redshifts, fiducial: Fiducial
) -> float:
    """The share of galaxies beyond the band's ends, above what its own shape puts there.

    A deep survey rightly holds galaxies fainter than the faint end, which are no hosts by choice.
    """
    z, sigma, *_ = redshifts
    nearest, middle, farthest = (
        band.modulus((z + k * _PLAUSIBLE_WIDTHS * sigma).clip(NEAREST), fiducial)
        for k in (-1, 0, 1)
    )
    is_too_bright = magnitudes - nearest < band.bright
    is_too_faint = magnitudes - farthest > band.faint
    M = band.M_star + _MAGNITUDES
    counts = cumulative_trapezoid(np.exp(band.log_density(M)), M, initial=0) + 1e-300
    visible = np.interp(np.minimum(limits, magnitudes.max()) - middle, M, counts)
    brighter, not_fainter = (
        np.minimum(np.interp(end + modulus - middle, M, counts) / visible, 1)
        for end, modulus in ((band.bright, nearest), (band.faint, farthest))
    )
    # A galaxy that is too bright for any shape is never expected.
    brighter = np.where(visible > 1e-6 * counts[-1], brighter, 0)
    excesses = is_too_bright.mean() - brighter.mean(), is_too_faint.mean() - 1 + not_fainter.mean()
    return float(sum(max(excess, 0) for excess in excesses))


def vacant_share(survey: Survey, pixels: Array, used: int) -> float:
    """The share of the survey's area that holds almost none of the catalogue's galaxies.

    A footprint that picks out a part of a catalogue has no such area. One in another frame or
    ordering has, and then the galaxies outside it were not left out on purpose.

    Parameters
    ----------
    pixels
        The finest pixels of all the galaxies, in order.
    used
        How many of them are in the survey.
    """
    density = used / survey.areas(Tiles.whole_sky())[:, 1:].sum()
    whole_sky = 4 * np.pi * density / _GALAXIES_PER_PIXEL
    order = int(np.clip(np.log(whole_sky / 12) / np.log(4), 0, _FINEST_CHECKED_ORDER))
    count = 12 * 4**order
    expected = density * survey.areas(Tiles.of(np.arange(count), order))[:, 1:].sum(axis=1)
    found = np.diff(np.searchsorted(pixels, np.arange(count + 1) << 2 * (FINEST_ORDER - order)))
    is_vacant = (expected >= _GALAXIES_PER_PIXEL * 2 / 3) & (found < _VACANT * expected)
    return float(expected[is_vacant].sum() / expected.sum())
