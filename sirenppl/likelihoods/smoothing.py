"""Posterior samples as a smooth density, which can be evaluated where the galaxies are."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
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
_SAMPLES_IN_TAIL = 4
_MOST_IN_TAIL = 0.05
_SHARPENING_STEPS = 4
_NODES_PER_BANDWIDTH = 12
MOST_SHARPENING = 2.0
"""In bandwidths."""


class SkyKernel(NamedTuple):
    """Each sample, moved to the centre of its pixel and spread by a Gaussian over the tiles."""

    tiles: Tiles
    density: sparse.csr_array
    """(tile, anchor), per steradian. An anchor is a pixel that holds samples."""
    anchor: Array
    """Of each sample."""


class Tail(NamedTuple):
    """The `share` of each kernel that is smoothed again, by `width` in ln(distance)."""

    share: float = 0.0
    width: float = 0.0


def euclidean_weights(samples: Columns) -> Array:
    """Weights that give the posterior under a prior uniform in volume and detector-frame mass."""
    return samples["luminosity_distance"] ** 2 / samples["prior"]


def sky_kernel(samples: Columns) -> SkyKernel:
    """The bandwidth is the typical distance within which a sample has sqrt(N) neighbours."""
    if "ra" not in samples:
        raise ValueError(
            "the samples have no 'ra' and 'dec'. With a mass model and Injections, such events "
            "can share a DarkSiren with those that have them."
        )
    ra, dec = np.degrees(samples["ra"]), np.degrees(samples["dec"])
    directions = unit_vectors(ra, dec)[_representative_rows(samples)]
    probes = directions[:: max(len(directions) // 500, 1)]
    neighbours = math.isqrt(len(directions))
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
    weights = euclidean_weights(samples)
    quartiles = np.quantile(log_distance, [0.25, 0.75], weights=weights, method="inverted_cdf")
    spread = min(_deviation(samples), np.ptp(quartiles) / 1.349)
    bandwidth = 0.8 * spread * _effective_count(weights) ** (-1 / (4 + dimensions))
    return max(bandwidth, _SMALLEST_BANDWIDTH)


def tail_of(samples: Columns) -> Tail:
    """A few samples' worth of probability, spread as widely as the posterior itself.

    The truth lies beyond all N samples once in N / 2 events. A narrow kernel falls so steeply
    there that one such event would overrule all the others.
    """
    share = _SAMPLES_IN_TAIL / _effective_count(euclidean_weights(samples))
    return Tail(min(share, _MOST_IN_TAIL), max(_deviation(samples), _SMALLEST_BANDWIDTH))


def sharpening(samples: Columns, bandwidth: float) -> Array:
    """How far to move each sample's kernel in ln(distance), so that smoothing adds no bias.

    Smoothing rounds the steep far side of a distance posterior. That moves every event's
    likelihood the same way, by about 1%. The kernels first move up the density's slope, which
    cancels the bias to second order. A few steps of expectation maximisation then bring the
    mixture nearer to the samples where the density has an edge.
    """
    log_distance = np.log(samples["luminosity_distance"])
    step = bandwidth / _NODES_PER_BANDWIDTH
    margin = (REACH + MOST_SHARPENING) * _NODES_PER_BANDWIDTH
    places = (log_distance - log_distance.min()) / step + margin
    nodes = np.arange(math.ceil(places.max() + margin))

    def binned(at: Array, weights: Array) -> Array:
        cell = at.astype(int)
        upper = weights * (at - cell)
        lower = np.bincount(cell, weights - upper, len(nodes) + 1)
        return (lower + np.bincount(cell + 1, upper, len(nodes) + 1))[:-1]

    def smoothed(values: Array) -> Array:
        return gaussian_filter1d(values, _NODES_PER_BANDWIDTH, truncate=REACH) + 1e-300

    def mean_shift(values: Array) -> Array:
        return _NODES_PER_BANDWIDTH**2 * np.gradient(np.log(smoothed(values)))

    weights = euclidean_weights(samples)
    observed = binned(places, weights / weights.sum())
    most = MOST_SHARPENING * _NODES_PER_BANDWIDTH
    moves = (mean_shift(observed) / 2).clip(-most, most)
    for _ in range(_SHARPENING_STEPS):
        centres = (nodes + moves).clip(0, nodes[-1])
        shortfall = observed / smoothed(binned(centres, observed))
        moves = (moves + np.interp(centres, nodes, mean_shift(shortfall))).clip(-most, most)
    return step * np.interp(places, nodes, moves)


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
    share = 1.0 if is_fixed else _effective_count(euclidean_weights(samples)) ** -0.25
    near = np.argsort(gaps)[: math.ceil(share * len(gaps))]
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
    weights = euclidean_weights(kept)
    centred = across - np.average(across, axis=0, weights=weights)
    roots = np.sqrt(weights)
    log_distance = np.log(kept["luminosity_distance"])
    trend = np.linalg.lstsq(centred * roots[:, None], log_distance * roots)[0]
    stretch = np.exp(-across @ trend)
    moved = {"luminosity_distance": kept["luminosity_distance"] * stretch}
    return kept | moved | {"prior": kept["prior"] * stretch**2}


def _deviation(samples: Columns) -> float:
    log_distance = np.log(samples["luminosity_distance"])
    return math.sqrt(np.cov(log_distance, aweights=euclidean_weights(samples), ddof=0))


def _effective_count(weights: Array) -> float:
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.sum(relative**2))


def _representative_rows(samples: Columns) -> Array:
    """Rows that stand for the weighted samples with equal weights."""
    weights = euclidean_weights(samples)
    count = round(_effective_count(weights))
    levels = (np.arange(count) + 0.5) / count * weights.sum()
    return np.unique(np.searchsorted(np.cumsum(weights), levels))
