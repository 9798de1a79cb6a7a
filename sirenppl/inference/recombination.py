"""Caratheodory recombination: few points with positive masses that keep given moments."""

import numpy as np
from scipy.optimize import nnls

from sirenppl.data.columns import Array

_GROUPS_PER_MOMENT = 4


def recombine(features: Array, masses: Array) -> tuple[Array, Array]:
    """Indices and new masses of at most `len(features)` points that keep `features @ masses`.

    Each round merges the points into groups and keeps only as many groups as there are moments.
    The first row of `features` should be constant, so that the total mass is kept.
    """
    moments = len(features)
    kept = np.arange(len(masses))
    while len(kept) > moments:
        groups = min(_GROUPS_PER_MOMENT * moments, len(kept))
        starts = np.arange(groups) * len(kept) // groups
        columns = np.add.reduceat(features[:, kept] * masses, starts, axis=1)
        norms = np.linalg.norm(columns, axis=0)
        # Lawson and Hanson's solution has linearly independent columns, so no more than the rows.
        gains = nnls(columns / norms, columns.sum(axis=1), maxiter=30 * groups)[0] / norms
        masses = masses * np.repeat(gains, np.diff(starts, append=len(kept)))
        kept, masses = kept[masses > 0], masses[masses > 0]
    return kept, masses
