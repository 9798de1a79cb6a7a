"""Where along their lines of sight the events lie, under a fitted model."""

from collections.abc import Callable, Sequence

import numpy as np
import pytensor.tensor as pt

from sirenppl.data.columns import Array
from sirenppl.hosts.cells import spread_onto
from sirenppl.likelihoods.sightlines.lines import WIDEST_CELL
from sirenppl.likelihoods.sightlines.sums import SightlineSums
from sirenppl.numerics.parameters import Tensor

type AtDraws = Callable[[Sequence[Tensor]], list[Array]]
"""From tensors to their values, with one row per posterior draw."""

_NODES = 33
_PREDICTED_NODES = 256
_TAIL_NODES = 48


def portray(sums: SightlineSums, at_draws: AtDraws, rng: np.random.Generator) -> dict[str, Array]:
    """Each event's (draw, event) `z` and `distance`, and its (event, node) line of sight.

    `catalogued` and `missing` are the mergers' densities at `sight_z`, before the event's distance
    is known. Together they integrate to 1.
    """
    tensors = [sums.ladder.log_distances]
    for part in sums.parts:
        tensors += [part.log_density, pt.log(part.layer.coefficient)]
    log_distances, *tables = at_draws(tensors)
    layers = list(zip(sums.parts, tables[::2], tables[1::2], strict=True))
    rungs, odds = [], []
    for part, log_density, log_coefficient in layers:
        rung, log_sums = part.lines.draw(log_distances, log_density, rng)
        rungs.append(rung)
        odds.append(log_sums + log_coefficient[:, None] + rng.gumbel(size=rung.shape))
    rung = np.choose(np.argmax(odds, axis=0), rungs)
    steps, log_z = np.arange(len(sums.ladder.z)), np.log(sums.ladder.z)
    z = np.exp(np.interp(rung, steps, log_z))
    distance = [np.interp(r, steps, d) for r, d in zip(rung, log_distances, strict=True)]

    widths = np.max([part.lines.widths for part in sums.parts], axis=0).clip(max=WIDEST_CELL)
    nodes = np.median(z, axis=0)[:, None] * np.exp(
        np.outer(widths, np.arange(_NODES) - _NODES // 2)
    )
    densities = np.zeros((2, *nodes.shape))
    for part, log_density, log_coefficient in layers:
        typical = np.median(log_density + log_coefficient[:, None], axis=0)
        for event, (places, log_weights) in enumerate(part.lines.weighted_points()):
            weights = np.exp(log_weights + np.interp(places, steps, typical))
            found = spread_onto(nodes[event], np.exp(np.interp(places, steps, log_z)), weights)
            densities[int(part.layer.is_catalogue), event] += found / nodes[event]
    # The end nodes hold everything beyond them.
    nodes, densities = nodes[:, 1:-1], densities[..., 1:-1]
    densities /= np.trapezoid(densities.sum(axis=0), nodes)[:, None] + 1e-300
    sight = {"sight_z": nodes, "missing": densities[0], "catalogued": densities[1]}
    return {"z": z, "distance": np.exp(distance)} | sight


def predict(sums: SightlineSums, at_draws: AtDraws) -> dict[str, tuple[Array, Array]]:
    """Distances, and at each draw the share of the detected mergers that lie nearer."""
    if sums.detection is None:
        return {}
    log_distance, found, log_selection = sums.detection
    # A node's share of ln beta is the slope in its factor, times that factor.
    distances, shares = at_draws([log_distance, found * pt.grad(log_selection, found)])
    shares = shares.reshape(len(distances), -1, distances.shape[1]).sum(axis=1)
    below = (np.cumsum(shares, axis=1) - shares / 2) / shares.sum(axis=1, keepdims=True)

    def between_tails(share: float, count: int) -> Array:
        return np.linspace(
            distances[below > share].min(), distances[below < 1 - share].max(), count
        )

    # The far tails tell whether one event could have been detected at all.
    nodes = np.union1d(between_tails(1e-4, _PREDICTED_NODES), between_tails(1e-10, _TAIL_NODES))
    rows = [np.interp(nodes, d, b, 0, 1) for d, b in zip(distances, below, strict=True)]
    return {"distance": (np.exp(nodes), np.array(rows))}
