"""Points in blocks that are small enough to weigh at a few hundred draws at once."""

from typing import NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops.weighted_kernels import DISTANCE, PRIMARY
from sirenppl.likelihoods.ops.weighted_sums import Factors
from sirenppl.likelihoods.points import PointSet

_LARGEST, _SMALLEST = 4096, 512
# Every block keeps some points, so a sum gets blocks in proportion to its influence on ln L.
_BLOCKS_PER_INFLUENCE = 0.6


class Block(NamedTuple):
    """One of the `parts` into which a segment is cut."""

    points: Array
    factors: Factors
    segment: int
    parts: int = 1
    totals: Array | None = None
    """The segment's sum at each draw, if it has several parts."""

    def shares(self) -> tuple[Array, Array]:
        """Each point's (draw, point) share of its segment's sum, and that sum."""
        shares = self.factors.weights(self.points)
        totals = shares.sum(axis=1) if self.totals is None else self.totals
        shares /= np.where(totals > 0, totals, np.inf)[:, None]
        return shares, totals


def blocks_of(points: PointSet, factors: Factors) -> list[Block]:
    blocks = []
    for index, segment in enumerate(points.by_segment()):
        wanted = min(int(_BLOCKS_PER_INFLUENCE * abs(points.influence)), len(segment) // _SMALLEST)
        parts = max(-(-len(segment) // _LARGEST), wanted)
        if parts <= 1:
            blocks.append(Block(segment, factors, index))
        else:
            totals = factors.sums(segment, index + 1)[:, index]
            pieces = np.array_split(by_source_mass(segment, factors), parts)
            blocks += [Block(piece, factors, index, parts, totals) for piece in pieces]
    return blocks


def by_source_mass(points: Array, factors: Factors) -> Array:
    """The points in order of source-frame mass, in which neighbours respond alike."""
    shift = factors.shift[0][points[:, DISTANCE].astype(int)]
    return points[np.argsort(points[:, PRIMARY] - shift, kind="stable")]
