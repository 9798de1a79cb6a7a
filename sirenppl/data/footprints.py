"""Regions of the sky, and sensitivities that vary over it."""

from typing import Any

import numpy as np

from sirenppl.data.sky import FINEST_COUNT
from sirenppl.data.sky_values import SkyValues


def sky_mask(footprint: Any) -> SkyValues:
    """From a HEALPix RING map of booleans or of shares. A `SkyValues` is returned as it is."""
    if isinstance(footprint, SkyValues):
        return footprint
    mask = SkyValues.from_ring(footprint, "The footprint")
    if not ((mask.values >= 0) & (mask.values <= 1)).all():
        raise ValueError("The footprint must hold booleans, or shares between 0 and 1.")
    return mask


def sky_mean(mask: SkyValues) -> float:
    """The mean over the whole sky."""
    return float(np.diff(mask.starts, append=FINEST_COUNT) @ mask.values / FINEST_COUNT)


def same_footprint(first: SkyValues | None, second: SkyValues | None) -> bool:
    if first is None or second is None:
        return first is second
    starts = np.union1d(first.starts, second.starts)
    return np.array_equal(first.at(starts), second.at(starts))
