"""Caratheodory recombination: few points with positive masses that keep given moments."""

import numpy as np
from scipy.optimize import nnls

from sirenppl.data.columns import Array

_GROUPS_PER_MOMENT = 4


def recombine(moments: Array) -> tuple[Array, Array]:
    """At most as many columns as there are rows, and positive gains that keep each row's sum.

    Each round merges the columns into groups and keeps only as many groups as there are rows.
    """
    moments = moments / np.linalg.norm(moments, axis=1, keepdims=True)
    kept, gains = np.arange(moments.shape[1]), np.ones(moments.shape[1])
    while len(kept) > len(moments):
        groups = min(_GROUPS_PER_MOMENT * len(moments), len(kept))
        starts = np.arange(groups) * len(kept) // groups
        columns = np.add.reduceat(moments[:, kept] * gains, starts, axis=1)
        norms = np.linalg.norm(columns, axis=0)
        # Lawson and Hanson's solution has linearly independent columns, so no more than the rows.
        solution = nnls(columns / norms, columns.sum(axis=1), maxiter=30 * groups)[0] / norms
        gains = gains * np.repeat(solution, np.diff(starts, append=len(kept)))
        kept, gains = kept[gains > 0], gains[gains > 0]
    return kept, gains
