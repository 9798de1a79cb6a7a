"""Each catalogued galaxy's probability of being an event's host."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.hosts.hosts import Hosts
from sirenppl.likelihoods.sightlines.ellipsoids import Ellipsoid
from sirenppl.likelihoods.sightlines.patches import ConePatch, Patch
from sirenppl.likelihoods.sightlines.reduction import Reduction

_FINER = 4


def host_probabilities(
    patch: Patch | Ellipsoid,
    reduction: Reduction,
    rungs: Array,
    log_distances: Array,
    log_densities: Array,
) -> tuple[Array, Array]:
    """The rows of the event's galaxies in the catalogue, and their probabilities.

    At each draw, `log_distances` is on the `rungs`, and `log_densities` is (weighting, rung): ln of
    the rate times the weighting's coefficient, over the event's Z_i.
    """
    hosts = reduction.hosts
    assert hosts
    members, heights, tile, profiles_of = _candidates(patch, hosts)
    shape = patch.gaussians(hosts.z_range[1]) if isinstance(patch, Ellipsoid) else patch
    edges, nodes = reduction.edges(shape.step / _FINER), shape.log_distance
    totals = reduction.totals()
    if isinstance(patch, ConePatch):
        moments = np.concatenate([w.moments(members, edges) for w in hosts.weightings])
        totals = reduction.cone_totals(patch, moments)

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
    for weighting, taken in zip(hosts.weightings, response, strict=True):
        for chunk, weights in weighting.each_alone(members, edges, len(nodes)):
            tiles, own_tile = np.unique(tile[chunk], return_inverse=True)
            probabilities[chunk] += np.sum(weights * (profiles_of(tiles) @ taken)[own_tile], 1)
    return hosts.sample.rows[members], probabilities * heights


def _candidates(
    patch: Patch | Ellipsoid, hosts: Hosts
) -> tuple[Array, Any, Array, Callable[[Array], Array]]:
    """Galaxies, a factor on each, their tiles, and the function that gives tiles' profiles."""
    if isinstance(patch, Ellipsoid):
        (*found, means), gaussians = patch.find(hosts), patch.gaussians(hosts.z_range[1])

        def profiles(tiles: Array) -> Array:
            z = np.full(len(tiles), gaussians.typical_z)
            return gaussians.profiles(np.eye(len(tiles)), means[tiles], z)

        return found[0], found[1], found[2], profiles
    if isinstance(patch, ConePatch):
        members = hosts.in_cone(patch.cone)
        return members, 1.0, np.zeros_like(members), patch.profiles
    members, tile = hosts.in_tiles(patch.tiles)
    return members, 1.0, tile, patch.profiles
