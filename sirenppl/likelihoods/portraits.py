"""What posterior samples and injections say under a fitted model."""

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.likelihoods.ops.weighted_kernels import DISTANCE, PRIMARY, SECONDARY, SEGMENT
from sirenppl.likelihoods.ops.weighted_sums import Factors
from sirenppl.likelihoods.sampled import SampledSums
from sirenppl.numerics.threads import in_threads

_BINS = 255
_MOST_INJECTIONS = 100_000


def portray(
    sums: SampledSums, factors: Factors, z: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """One of each event's samples for each draw: its (draw, event) `z`, distance and source masses.

    `z` holds the (draw, distance) redshifts of the tables in `factors`.
    """

    def choose(job: tuple[Array, Array]) -> Array:
        points, levels = job
        below = np.cumsum(factors.weights(points), axis=1)
        return points[np.sum(below < levels[:, None] * below[:, -1:], axis=1)]

    jobs = [(points, 1 - rng.random(len(z))) for points in sums.samples.by_segment()]
    chosen = np.stack(list(in_threads(choose, jobs)), axis=1)
    steps = np.arange(z.shape[1])
    places = zip(chosen[..., DISTANCE], z, strict=True)
    found = {"z": np.array([np.interp(place, steps, table) for place, table in places])}
    for name, values in _logs(sums, chosen).items():
        found[name] = np.exp(values) / (1 if name == "distance" else 1 + found["z"])
    return found


def predict(sums: SampledSums, factors: Factors) -> dict[str, tuple[Array, Array]]:
    """For the distance and each detector-frame mass: values, and the share detected below each."""
    points = sums.injections.points
    points = points[:: -(-len(points) // _MOST_INJECTIONS)].copy()
    found = {}
    for name, values in _logs(sums, points).items():
        edges = np.linspace(values.min(), values.max(), _BINS + 1)
        points[:, SEGMENT] = np.digitize(values, edges[1:-1]) + 1
        below = np.cumsum(factors.sums(points, _BINS + 1), axis=1)
        found[name] = np.exp(edges), below / below[:, -1:]
    return found


def _logs(sums: SampledSums, points: Array) -> dict[str, Array]:
    grid = sums.log_distance
    logs = {"distance": np.interp(points[..., DISTANCE], np.arange(len(grid)), grid)}
    logs["mass_1"] = points[..., PRIMARY]
    return logs | ({"mass_2": points[..., SECONDARY]} if sums.has_secondary else {})
