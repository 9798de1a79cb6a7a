"""Comparing events with the found injections of like masses and distance.

At given masses and distance, the chance of a loud signal, or of one in a given run, does not depend
on the population. So this comparison needs no model.
"""

import math
from collections.abc import Mapping

import numpy as np

from sirenppl.data.columns import Array, Columns

_IMPOSSIBLE = 1e-6
_NEIGHBOURS = 50
_MOST_INJECTIONS = 100_000
_DISTANCE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# Few neighbours can all lack a property by chance, so no single event counts for more than this.
_LEAST_SHARE = 0.5


def is_impossible(events: Mapping[str, Columns], injections: Columns, holds: Array) -> bool:
    """Whether every event could not have had a property that `holds` for only some injections."""
    if holds.all() or max(holds.mean(), _LEAST_SHARE) ** len(events) > _IMPOSSIBLE:
        return False
    from scipy.spatial import KDTree  # Slow to import.

    rows = np.arange(0, len(holds), math.ceil(len(holds) / _MOST_INJECTIONS))
    if len(rows) < _NEIGHBOURS:
        return False
    tree = KDTree(_coordinates(injections, rows))
    points = [_coordinates(table, _typical_rows(table)) for table in events.values()]
    near = rows[tree.query(np.array(points), _NEIGHBOURS)[1]]
    # The runs of a cumulative file are drawn with different densities.
    weights = 1 / injections["prior"][near]
    shares = (np.sum(weights * holds[near], axis=-1) / weights.sum(axis=-1)).mean(axis=1)
    return bool(np.log(shares.clip(_LEAST_SHARE)).sum() < math.log(_IMPOSSIBLE))


def _coordinates(table: Columns, rows: Array) -> Array:
    """The logarithms of the chirp mass and the distance, which set the SNR."""
    m1 = table["mass_1"][rows]
    m2 = table.get("mass_2", table["mass_1"])[rows]
    return np.log([(m1 * m2) ** 0.6 / (m1 + m2) ** 0.2, table["luminosity_distance"][rows]]).T


def _typical_rows(table: Columns) -> Array:
    """Samples that span the distances, under a prior that is uniform in distance."""
    order = np.argsort(table["luminosity_distance"])
    below = np.cumsum(table["prior"].min() / table["prior"][order])
    return order[np.searchsorted(below, below[-1] * np.array(_DISTANCE_QUANTILES))]
