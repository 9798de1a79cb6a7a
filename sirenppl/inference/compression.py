"""Small weighted subsets of the points that give the same sums across a posterior.

The sums are linear in the population's density, and a posterior explores few directions of it.
docs/sampling.md describes the method.
"""

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.inference.blocks import Block, blocks_of, by_source_mass
from sirenppl.inference.progress import Phase
from sirenppl.inference.recombination import recombine
from sirenppl.likelihoods.ops.weighted_kernels import WEIGHT
from sirenppl.likelihoods.ops.weighted_sums import Factors
from sirenppl.likelihoods.points import PointSet

_HELD_OUT_SHARE = 0.2
# With fewer points than this, a flexible model finds spikes that fit the subset itself.
_FEWEST_MODES = 32
_UNIFORM_SHARE = 0.3
_THINNED_PER_EVENT, _THINNED_PER_SET = 32, 6000


def thin(points: PointSet, factors: Factors, rng: np.random.Generator) -> Array:
    """A random subset, weighted so that each segment's sum is unbiased.

    Points that weigh more under `factors`, which has one row, are likelier to be drawn.
    """
    count = max(_THINNED_PER_EVENT * abs(points.influence), _THINNED_PER_SET / points.segments)
    subsets = []
    for segment in points.by_segment():
        if len(segment) > count:
            segment = by_source_mass(segment, factors)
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

    def compress_block(job: tuple[PointSet, Block]) -> Array:
        points, block = job
        block = block._replace(points=by_source_mass(block.points, block.factors))
        variance = (error / points.influence) ** 2 / points.segments / block.parts
        with np.errstate(all="ignore"):
            shares = block.shares()[0].astype(np.float32)
        # The model may be undefined at some draws, which then say nothing.
        shares[~(shares.min(axis=1, initial=0) >= 0)] = 0
        return _reduce(block.points, shares, variance)

    jobs = [(points, block) for points in factors for block in blocks_of(points, factors[points])]
    subsets: dict[PointSet, list[Array]] = {points: [] for points in factors}
    for (points, _), subset in zip(jobs, phase.map(compress_block, jobs), strict=True):
        subsets[points].append(subset)
    return {points: np.concatenate(parts) for points, parts in subsets.items()}


def _reduce(points: Array, shares: Array, variance: float) -> Array:
    """A subset of `points`, whose (draw, point) shares of their segment's sum are given."""
    if len(points) <= 2 * _FEWEST_MODES:
        return points
    means = shares.mean(axis=0)
    masses = means + 1e-6 * means.mean() + 1e-30
    root = np.sqrt(masses)
    modes = _leading_modes((shares - means) / root, variance / float(masses.sum()))
    if modes is None:
        half = len(points) // 2
        parts = (slice(half), slice(half, None))
        return np.concatenate([_reduce(points[p], shares[:, p], variance / 2) for p in parts])
    # Keeping the count too stops a point that the draws hardly weigh from getting a huge gain.
    kept, gains = recombine(np.vstack([np.ones(len(points)), root, masses, modes * root]))
    subset = points[kept]
    subset[:, WEIGHT] *= gains
    return subset


def _leading_modes(deviations: Array, variance: float) -> Array | None:
    """The fewest orthonormal modes of the rows that keep the error's variance, if any do.

    What r modes miss is summed over r points, so it averages down like r random draws.
    """
    fitted = round(len(deviations) * (1 - _HELD_OUT_SHARE))
    most = 2 * fitted // 3
    if deviations.shape[1] < fitted:  # Fewer rows then have the same modes.
        rows = np.linalg.qr(deviations[:fitted], mode="r")
        deviations, fitted = np.vstack([rows, deviations[fitted:]]), len(rows)
    gram = (deviations @ deviations.T).astype(float)
    powers, vectors = np.linalg.eigh(gram[:fitted, :fitted])
    usable = min(np.sum(powers > 1e-7 * powers[-1] + 1e-30), most)
    mixing = vectors[:, ::-1][:, :usable] / np.sqrt(powers[::-1][:usable])
    caught = np.mean((gram[fitted:, :fitted] @ mixing) ** 2, axis=0)
    missed = np.diag(gram)[fitted:].mean() - np.cumsum(np.append(0, caught))
    enough = np.flatnonzero(missed / np.arange(1, usable + 2) <= variance)
    if not enough.size:
        return None
    return mixing[:, : max(enough[0], _FEWEST_MODES)].T.astype(np.float32) @ deviations[:fitted]
