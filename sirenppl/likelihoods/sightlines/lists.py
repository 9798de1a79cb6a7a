"""Events that come with a ready list of hosts.

A list stands for the whole of a uniform box, so its weights are multiplied by the box's volume in
the trial cosmology, and beta is uniform in volume.
"""

import math
from collections.abc import Mapping

import numpy as np
import pytensor
import pytensor.tensor as pt

from sirenppl.cosmology import DistanceLadder
from sirenppl.data.calls import list_names
from sirenppl.data.volumes import HostList
from sirenppl.fiducial import Fiducial
from sirenppl.hosts.cells import cell_edges, even_rule, redshifts_at, spread_onto, two_point_rule
from sirenppl.hosts.weighting import gaussian_moments
from sirenppl.likelihoods.sightlines.lensed import LensedGaussians, LogGain
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.sums import prior_distances
from sirenppl.numerics.parameters import Tensor

_BOX_REACH = 2.0
_BOX_TOLERANCE = 0.002


def list_line(event: HostList, z_range: tuple[float, float], log_gain: LogGain, flat: bool) -> Line:
    """With `flat`, the hosts' redshifts have flat priors, and otherwise the volume's."""
    sigma = event.scatter * event.distance
    gaussians = LensedGaussians(
        event.distance, sigma, 0.0, event.lensing, log_gain, event.z_range[1]
    )
    low, high = max(event.z_range[0], z_range[0]), min(event.z_range[1], z_range[1])
    if low >= high:
        raise ValueError(f"its hosts lie outside the population's z_range, {z_range}.")
    edges, prior = (
        cell_edges(gaussians.step / 2, low, high),
        np.ones_like if flat else Fiducial.of().volume,
    )
    positions, weights = two_point_rule(
        gaussian_moments(event.z, event.sigma_z, event.weights, edges, prior)
    )
    z = redshifts_at(edges, positions).ravel()
    profiles = gaussians.profiles(np.ones((len(z), 1)), np.array([event.distance]), z)
    return Line.of_profiles(z, weights.ravel(), np.arange(len(z)), profiles, gaussians.log_distance)


def log_box_volumes(name: str, events: Mapping[str, HostList], ladder: DistanceLadder) -> Tensor:
    rules = [even_rule(cell_edges(0.02, *event.z_range)) for event in events.values()]
    matrix = np.column_stack([spread_onto(ladder.z, z, sizes * z**2) for z, sizes in rules])
    boxes = pytensor.shared(matrix, f"{name}_boxes", shape=(None, len(events)))
    return pt.log((pt.exp(ladder.log_volumes) / ladder.z**2) @ boxes)


def refuse_wider_priors(events: Mapping[str, HostList], ladder: DistanceLadder) -> None:
    """The priors must keep each measured distance, give or take two errors, inside its box."""
    nearest, farthest = prior_distances(ladder)
    log_z, reached = np.log(ladder.z), {}
    for name, event in events.items():
        ends = [
            math.log(event.distance * max(1 + k * _BOX_REACH * event.scatter, 0.01))
            for k in (-1, 1)
        ]
        low, high = (
            math.exp(np.interp(end, curve, log_z))
            for end, curve in zip(ends, (farthest, nearest), strict=True)
        )
        if low < event.z_range[0] * (1 - _BOX_TOLERANCE) or high > event.z_range[1] * (
            1 + _BOX_TOLERANCE
        ):
            reached[name] = low, high
    if reached:
        name, (low, high) = next(iter(reached.items()))
        raise ValueError(
            f"The priors are wider than the boxes that the host lists of {list_names([*reached])} "
            f"were cut for, so hosts are missing. They put {name} at z = {low:.4g} to {high:.4g}, "
            "and its list runs from {:.4g} to {:.4g}. Narrow the priors.".format(
                *events[name].z_range
            )
        )
