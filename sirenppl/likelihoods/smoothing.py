"""Posterior samples as a smooth density, which can be evaluated where the galaxies are."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from sirenppl.data.columns import Array, Columns
from sirenppl.data.sky import (
    Tiles,
    centre_of,
    order_for,
    pixel_of,
    pixels_near,
    tangent_axes,
    unit_vectors,
)

REACH = 5.0
"""In bandwidths."""
_ARCMINUTE = math.radians(1 / 60)
_SKY_REACH = 4.0
_PIXEL_PER_BANDWIDTH = 1.2
_SMALLEST_BANDWIDTH = 0.002
_FIXED_SKY_TOLERANCE = math.radians(0.1)


class SkyKernel(NamedTuple):
    """Each sample, moved to the centre of its pixel and spread by a Gaussian over the tiles."""

    tiles: Tiles
    density: sparse.csr_array
    """(tile, anchor), per steradian. An anchor is a pixel that holds samples."""
    anchor: Array
    """Of each sample."""


def sky_kernel(samples: Columns) -> SkyKernel:
    """The bandwidth is the typical distance within which a sample has sqrt(N) neighbours."""
    if "ra" not in samples:
        raise ValueError("the samples have no 'ra' and 'dec', which a galaxy catalogue needs.")
    ra, dec = np.degrees(samples["ra"]), np.degrees(samples["dec"])
    directions = unit_vectors(ra, dec)
    probes, neighbours = directions[:: max(len(ra) // 500, 1)], math.isqrt(len(ra))
    bandwidth = max(np.median(KDTree(directions).query(probes, [neighbours])[0]), _ARCMINUTE)
    order = order_for(_PIXEL_PER_BANDWIDTH * bandwidth)
    anchors, anchor = np.unique(pixel_of(ra, dec, order), return_inverse=True)
    centres = centre_of(anchors, order)
    near = [
        pixels_near(*centre, _SKY_REACH * bandwidth, order, inclusive=False)
        for centre in zip(*centres, strict=True)
    ]
    pixels, tile = np.unique(np.concatenate(near), return_inverse=True)
    owner = np.repeat(np.arange(len(anchors)), list(map(len, near)))
    chords = unit_vectors(*centre_of(pixels, order))[tile] - unit_vectors(*centres)[owner]
    heights, tiles = np.exp(-np.sum(chords**2, axis=1) / 2 / bandwidth**2), Tiles.of(pixels, order)
    heights /= np.bincount(owner, heights)[owner] * tiles.areas[0]
    return SkyKernel(tiles, sparse.csr_array((heights, (tile, owner))), anchor)


def distance_bandwidth(samples: Columns, dimensions: int) -> float:
    """In ln(distance), for a density in so many dimensions: Scott's rule, a little narrower."""
    log_distance = np.log(samples["luminosity_distance"])
    spread = min(log_distance.std(), np.ptp(np.quantile(log_distance, [0.25, 0.75])) / 1.349)
    return max(0.8 * spread * len(log_distance) ** (-1 / (4 + dimensions)), _SMALLEST_BANDWIDTH)


def counterpart_bandwidth(samples: Columns, relative_error: float) -> float:
    """What is left to smooth in ln(distance), after a counterpart's redshift error has."""
    wanted = distance_bandwidth(samples, dimensions=1)
    return math.sqrt(max(wanted**2 - relative_error**2, (wanted / 5) ** 2))


def gaussians(centres: Array, nodes: Array, width: float) -> sparse.csr_array:
    """The (centre, node) values of unit Gaussians, at evenly spaced nodes."""
    step = nodes[1] - nodes[0]
    reach = math.ceil((REACH + 1) * width / step)
    near = np.round((centres - nodes[0]) / step).astype(int)[:, None] + np.arange(-reach, reach + 1)
    values = np.exp(-(((nodes[0] + step * near - centres[:, None]) / width) ** 2) / 2)
    values *= ((near >= 0) & (near < len(nodes))) / (width * math.sqrt(math.tau))
    starts = np.arange(len(centres) + 1) * near.shape[1]
    layout = values.ravel(), near.clip(0, len(nodes) - 1).ravel(), starts
    return sparse.csr_array(layout, shape=(len(centres), len(nodes)))


def towards(samples: Columns, direction: tuple[float, float] | None) -> Columns:
    """The samples, given that the event lies in `direction` (degrees).

    The nearest N**(3/4) are kept, and their distances move along the local trend to that direction.
    Samples without directions, or all in one, are taken to be conditioned already.
    """
    if direction is None or "ra" not in samples:
        return samples
    directions = unit_vectors(np.degrees(samples["ra"]), np.degrees(samples["dec"]))
    offsets = directions - unit_vectors(*direction)
    gaps = np.linalg.norm(offsets, axis=1)
    is_fixed = np.ptp(directions, axis=0).max() < _ARCMINUTE
    near = np.argsort(gaps)[: len(gaps) if is_fixed else math.ceil(len(gaps) ** 0.75)]
    extent = np.linalg.norm(directions[near] - directions[near].mean(axis=0), axis=1).max()
    if gaps.min() > extent + _FIXED_SKY_TOLERANCE:
        raise ValueError(
            f"the counterpart lies {math.degrees(gaps.min()):.3g} degrees from the nearest sample. "
            "A counterpart's ra and dec are in degrees, and the samples' in radians."
        )
    if is_fixed:
        return samples
    kept = {name: values[near] for name, values in samples.items()}
    across = offsets[near] @ tangent_axes(*direction)[1:].T
    trend = np.linalg.lstsq(across - across.mean(axis=0), np.log(kept["luminosity_distance"]))[0]
    stretch = np.exp(-across @ trend)
    moved = {"luminosity_distance": kept["luminosity_distance"] * stretch}
    return kept | moved | {"prior": kept["prior"] * stretch**2}
