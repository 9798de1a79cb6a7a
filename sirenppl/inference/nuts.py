"""nutpie's NUTS, compiled once and run on any subset of the points."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from sirenppl.data.columns import Array
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.progress import Phase
from sirenppl.likelihoods.points import PointSet

type Subsets = Mapping[PointSet, Array]

_RIDGE = 1e-4
# A step size that varies lets a chain leave narrow places where a fixed one would diverge.
_STEP_JITTER = 0.3
# A step past an event's last sample, as at a sharp m_max, meets zero probability with no slope to
# warn of it. That is a plain rejection, not a failure of the integrator. This floor under the sums
# keeps it from counting as a divergence, and lies too low for a chain ever to accept.
_FLOOR = 1e-200


class Chains(NamedTuple):
    positions: Array
    """(chain, draw, coordinate)."""
    gradients: Array
    stats: xr.Dataset

    @property
    def rows(self) -> Array:
        """All positions, in order of draw."""
        return np.concatenate(self.positions.swapaxes(0, 1))

    def scale(self) -> Array:
        """A matrix that maps a standard normal to roughly this posterior's shape.

        The covariance is the geometric mean of the draws' covariance and of the inverse of the
        gradients', which needs far fewer draws than either does alone.
        """
        x, g = (np.concatenate(a) - a.mean(axis=(0, 1)) for a in (self.positions, self.gradients))
        width = np.sqrt((x.std(axis=0) + 1e-12) / (g.std(axis=0) + 1e-12))
        ridge = _RIDGE * np.eye(len(width))
        spread, pull = (a.T @ a / len(a) + ridge for a in (x / width, g * width))
        root, inverse_root = _power(pull, 0.5), _power(pull, -0.5)
        covariance = inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
        return width[:, None] * _power(covariance, 0.5)


class Nuts:
    def __init__(self, posterior: Posterior, cores: int) -> None:
        import nutpie  # Slow to import, and only sampling needs it.

        self._sample, self._cores = nutpie.sample, cores
        size = len(posterior.start)
        scale = pytensor.shared(np.eye(size), "sirenppl_scale")
        options = pytensor.shared(np.ones(2), "sirenppl_options")
        with pm.Model(model=None) as flat:
            position = scale @ pm.Flat("white", shape=size)
            pm.Potential("density", posterior.log_density(position, options[0], options[1]))
        # nutpie copies the points that it finds into the compiled code, so it gets few. The
        # interpreted mode spares it from compiling its helpers.
        few = {points: points.points[:1] for points in posterior.point_sets}
        with swapped_in(few), pytensor.config.change_flags(mode="FAST_COMPILE"):
            self._compiled = nutpie.compile_pymc_model(flat)

    def run(
        self,
        subsets: Subsets,
        starts: Array,
        scale: Array,
        phase: Phase,
        rng: np.random.Generator,
        *,
        jitter: float = 0.0,
        power: float = 1.0,
        **settings: Any,
    ) -> Chains:
        """Sample, with each chain starting within `jitter` of a random row of `starts`.

        The sampler works in the coordinates that `scale` maps to positions. `power` tempers the
        siren likelihoods, and `settings` go to nutpie. Jittered chains get no floor to start on.
        """
        inverse = np.linalg.inv(scale)

        def start(seed: int) -> Array:
            own = np.random.default_rng(seed)
            offset = jitter * own.random() * own.uniform(-1, 1, len(scale))
            return inverse @ (own.choice(starts) + offset)

        def report(chains: list[Any]) -> None:
            phase.update(sum(c.finished_draws for c in chains) / sum(c.total_draws for c in chains))

        options = [power, 0.0 if jitter else _FLOOR]
        data = {points.name: subset for points, subset in subsets.items()}
        compiled = self._compiled.with_data(sirenppl_scale=scale, sirenppl_options=options, **data)
        trace = self._sample(
            dataclasses.replace(compiled, initial_point_func=start),
            **settings,
            store_gradient=True,
            step_size_jitter=_STEP_JITTER,
            cores=self._cores,
            seed=int(rng.integers(2**63)),
            save_warmup=False,
            progress_bar=False,
            progress_callback=report,
        )
        stats = trace.sample_stats.to_dataset()
        positions = trace.posterior["white"].values @ scale.T
        return Chains(positions, stats["gradient"].values @ inverse, stats)


def _power(symmetric: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * np.maximum(values, 1e-14 * values[-1]) ** exponent @ vectors.T


@contextmanager
def swapped_in(subsets: Subsets) -> Iterator[None]:
    """Let the model see subsets of its points for a while."""
    try:
        for points, subset in subsets.items():
            points.shared.set_value(subset, borrow=True)
        yield
    finally:
        for points in subsets:
            points.shared.set_value(points.points, borrow=True)
