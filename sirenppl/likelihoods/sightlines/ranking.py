"""Each catalogued galaxy's probability of being an event's host."""

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.hosts.cells import masses_at_edges
from sirenppl.likelihoods.sightlines.patches import ConePatch, Patch
from sirenppl.likelihoods.sightlines.reduction import Reduction

_FINER = 4
_CELLS_AT_ONCE = 1_000_000


def host_probabilities(
    patch: Patch, reduction: Reduction, rungs: Array, log_distances: Array, log_densities: Array
) -> tuple[Array, Array]:
    """The rows of the event's galaxies in the catalogue, and their probabilities.

    At each draw, `log_distances` is on the `rungs`, and `log_densities` is (weighting, rung): ln of
    the rate times the weighting's coefficient, over the event's Z_i.
    """
    hosts = reduction.hosts
    assert hosts
    edges, nodes = reduction.edges(patch.step / _FINER), patch.log_distance
    if isinstance(patch, ConePatch):
        members = hosts.in_cone(patch.cone)
        tile = np.zeros_like(members)
        moments = np.concatenate([w.moments(members, edges) for w in hosts.weightings])
        totals = reduction.cone_totals(patch, moments)
    else:
        (members, tile), totals = hosts.in_tiles(patch.tiles), reduction.totals()

    def at_edges(table: Array) -> Array:
        return np.interp(np.log(edges), np.log(rungs), table)

    # The mean over the draws of what a unit weight at an edge takes from each node of a profile.
    response = np.zeros((len(totals), len(nodes), len(edges)))
    for log_distance, densities in zip(log_distances, log_densities, strict=True):
        place = np.interp(at_edges(log_distance), nodes, np.arange(len(nodes)))
        node = place.astype(int).clip(max=len(nodes) - 2)
        density = np.exp([at_edges(table) for table in densities]) * reduction.allows(edges)
        for offset, part in enumerate((1 - place + node, place - node)):
            response[:, node + offset, np.arange(len(edges))] += density * part
    response /= totals[:, None, None] * len(log_distances)

    probabilities = np.zeros(len(members))
    parts = len(members) * max(len(edges), len(nodes)) // _CELLS_AT_ONCE + 1
    for chunk in np.array_split(np.arange(len(members)), parts):
        tiles, own_tile = np.unique(tile[chunk], return_inverse=True)
        profiles = patch.profiles(tiles)
        for weighting, taken in zip(hosts.weightings, response, strict=True):
            moments = weighting.moments(members[chunk], edges, np.arange(len(chunk)), len(chunk))
            probabilities[chunk] += np.sum(
                masses_at_edges(moments) * (profiles @ taken)[own_tile], 1
            )
    return hosts.sample.rows[members], probabilities
