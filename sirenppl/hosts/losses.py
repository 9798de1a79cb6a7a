"""Galaxies that a `Hosts` loses for a reason that its user did not declare."""

import math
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
# A misplaced footprint covers about as much sky without galaxies as it leaves out.
_MOST_VACANT = 0.02
_LOST_PER_VACANT = 5


class Loss(NamedTuple):
    """A share of the galaxies, and the end of a sentence about them that names the cause."""

    share: float
    cause: str


def combined(losses: list[Loss]) -> Loss:
    """The whole loss, with the causes that matter, the largest first."""
    share = 1.0 - math.prod(1 - loss.share for loss in losses)
    causes = [loss.cause for loss in sorted(losses, reverse=True) if loss.share > share / 10]
    return Loss(share, "; or ".join(causes))


def beyond_band(
    band: Schechter,
    column: str,
    magnitudes: Array,
    limits: Array | float,
    redshifts: Redshifts,
    fiducial: Fiducial,
) -> Loss:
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
    return Loss(
        float(sum(max(excess, 0) for excess in excesses)),
        "lie outside the luminosity function of the band; is it the band of the column "
        f"{column!r}, and does that hold apparent magnitudes?",
    )


def misplaced_footprint(survey: Survey, pixels: Array, outside: int) -> Loss:
    """The galaxies outside the survey, if they were not left out on purpose.

    A footprint that picks out a part of a catalogue has galaxies all over it. One in another frame
    or ordering has not.

    Parameters
    ----------
    pixels
        The finest pixels of all the galaxies, in order.
    outside
        How many of them are outside the survey.
    """
    share = outside / len(pixels)
    vacant = _vacant_share(survey, pixels, len(pixels) - outside)
    return Loss(
        share if vacant > max(_MOST_VACANT, share / _LOST_PER_VACANT) else 0.0,
        f"lie outside the footprint or the map of limits, while {vacant:.0%} of its area holds no "
        "galaxies; is the map equatorial and in RING order, and are ra and dec in degrees?",
    )


def _vacant_share(survey: Survey, pixels: Array, used: int) -> float:
    """The share of the survey's area that holds almost none of the catalogue's galaxies."""
    density = used / survey.areas(Tiles.whole_sky())[:, 1:].sum()
    whole_sky = 4 * np.pi * density / _GALAXIES_PER_PIXEL
    order = int(np.clip(np.log(whole_sky / 12) / np.log(4), 0, _FINEST_CHECKED_ORDER))
    count = 12 * 4**order
    expected = density * survey.areas(Tiles.of(np.arange(count), order))[:, 1:].sum(axis=1)
    found = np.diff(np.searchsorted(pixels, np.arange(count + 1) << 2 * (FINEST_ORDER - order)))
    is_vacant = (expected >= _GALAXIES_PER_PIXEL * 2 / 3) & (found < _VACANT * expected)
    return float(expected[is_vacant].sum() / expected.sum())
