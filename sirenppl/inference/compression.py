"""Small weighted subsets of the points that give the same sums across a posterior.

The sums are linear in the population's density, and a posterior explores few directions of it.
docs/sampling.md describes the method.
"""

from typing import NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.inference.progress import Phase
from sirenppl.inference.recombination import recombine
from sirenppl.likelihoods.kernels import DISTANCE, PRIMARY, WEIGHT
from sirenppl.likelihoods.points import PointSet
from sirenppl.likelihoods.weighted_sums import Factors

BLOCK = 4096
_HELD_OUT_SHARE = 0.2
_FEWEST_MODES = 8
_UNIFORM_SHARE = 0.3


class _Block(NamedTuple):
    points: Array
    factors: Factors
    totals: Array | None
    """The whole segment's sum at each draw, unless the block is the whole segment."""
    variance: float
    """What the block may add to the variance of the error in ln(sum)."""


def thin(points: PointSet, factors: Factors, count: int, rng: np.random.Generator) -> Array:
    """About `count` random points of each segment, weighted so that its sum is unbiased.

    Points that weigh more under `factors`, which has one row, are likelier to be drawn.
    """
    subsets = []
    for segment in points.by_segment():
        if len(segment) > count:
            segment = _by_source_mass(segment, factors)
            weights = factors.weights(segment)[0]
            chance = weights / max(weights.sum(), 1e-300) + _UNIFORM_SHARE / len(segment)
            expected = count * chance / chance.sum()
            hits = np.diff(np.floor(np.cumsum(expected) + rng.random()), prepend=0)
            segment[:, WEIGHT] *= np.where(expected < 1, hits / expected, 1)
            segment = segment[hits > 0]
        subsets.append(segment)
    return np.concatenate(subsets)


def compress(factors: dict[PointSet, Factors], error: float, phase: Phase) -> dict[PointSet, Array]:
    """For each set, a subset that adds about `error` to the scatter of ln L across the draws.

    The last fifth of the draws is held out to judge how many points each block needs.
    """
    blocks = {points: _blocks(points, tables, error) for points, tables in factors.items()}
    subsets = iter(phase.map(_compress_block, [b for group in blocks.values() for b in group]))
    return {points: np.concatenate([next(subsets) for _ in blocks[points]]) for points in blocks}


def split(points: Array) -> list[Array]:
    """Equal blocks, each small enough to weigh at a few hundred draws at once."""
    return np.array_split(points, max(-(-len(points) // BLOCK), 1))


def _blocks(points: PointSet, factors: Factors, error: float) -> list[_Block]:
    variance = (error / points.influence) ** 2 / points.segments
    blocks = []
    for index, segment in enumerate(points.by_segment()):
        if len(segment) <= BLOCK:
            blocks.append(_Block(segment, factors, None, variance))
        else:
            totals = factors.sums(segment, index + 1)[:, index]
            parts = split(_by_source_mass(segment, factors))
            blocks += [_Block(part, factors, totals, variance / len(parts)) for part in parts]
    return blocks


def _by_source_mass(points: Array, factors: Factors) -> Array:
    """Neighbours in source-frame mass respond alike to the population."""
    shift = factors.shift[0][points[:, DISTANCE].astype(int)]
    return points[np.argsort(points[:, PRIMARY] - shift, kind="stable")]


def _compress_block(block: _Block) -> Array:
    points = _by_source_mass(block.points, block.factors)
    shares = block.factors.weights(points)
    totals = shares.sum(axis=1) if block.totals is None else block.totals
    shares /= np.where(totals > 0, totals, np.inf)[:, None]
    return _reduce(points, shares.astype(np.float32), block.variance)


def _reduce(points: Array, shares: Array, variance: float) -> Array:
    """A subset of `points`, whose (draw, point) shares of their segment's sum are given."""
    masses = shares.mean(axis=0)
    if not (matters := masses > 1e-12 * masses.max(initial=0) + 1e-30).all():
        points, shares, masses = points[matters], shares[:, matters], masses[matters]
    if len(points) <= 2 * _FEWEST_MODES:
        return points
    root = np.sqrt(masses)
    modes = _leading_modes((shares - masses) / root, variance / masses.sum())
    if modes is None:
        half = len(points) // 2
        parts = (slice(half), slice(half, None))
        return np.concatenate([_reduce(points[p], shares[:, p], variance / 2) for p in parts])
    features = np.vstack([np.full(len(points), masses.sum() ** -0.5), modes / root])
    kept, new_masses = recombine(features.astype(float), masses.astype(float))
    subset = points[kept]
    subset[:, WEIGHT] *= new_masses / masses[kept]
    return subset


def _leading_modes(deviations: Array, variance: float) -> Array | None:
    """The fewest orthonormal modes of the rows that keep the error's variance, if any do.

    What r modes miss is summed over r points, so it averages down like r random draws.
    """
    fitted = round(len(deviations) * (1 - _HELD_OUT_SHARE))
    gram = (deviations @ deviations.T).astype(float)
    powers, vectors = np.linalg.eigh(gram[:fitted, :fitted])
    usable = min(np.sum(powers > 1e-7 * powers[-1] + 1e-30), 2 * fitted // 3)
    mixing = vectors[:, ::-1][:, :usable] / np.sqrt(powers[::-1][:usable])
    caught = np.mean((gram[fitted:, :fitted] @ mixing) ** 2, axis=0)
    missed = np.diag(gram)[fitted:].mean() - np.cumsum(np.append(0, caught))
    enough = np.flatnonzero(missed / np.arange(1, usable + 2) <= variance)
    if not enough.size:
        return None
    return mixing[:, : max(enough[0], _FEWEST_MODES)].T.astype(np.float32) @ deviations[:fitted]
