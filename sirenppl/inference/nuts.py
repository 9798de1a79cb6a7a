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


class Chains(NamedTuple):
    positions: Array
    """(chain, draw, coordinate)."""
    stats: xr.Dataset

    @property
    def rows(self) -> Array:
        return self.positions.reshape(-1, self.positions.shape[-1])


class Nuts:
    def __init__(self, posterior: Posterior, cores: int) -> None:
        import nutpie  # Slow to import, and only sampling needs it.

        self._sample, self._cores = nutpie.sample, cores
        with pm.Model(model=None) as flat:
            position = pm.Flat("position", shape=posterior.start.shape)
            pm.Potential("density", posterior.log_density(position))
        # nutpie copies the points that it finds into the compiled code, so it gets few. The
        # interpreted mode spares it from compiling its helpers.
        few = {points: points.points[:1] for points in posterior.point_sets}
        with swapped_in(few), pytensor.config.change_flags(mode="FAST_COMPILE"):
            self._compiled = nutpie.compile_pymc_model(flat)

    def run(
        self,
        subsets: Subsets,
        starts: Array,
        jitter: float,
        phase: Phase,
        rng: np.random.Generator,
        **settings: Any,
    ) -> Chains:
        """Sample, with each chain starting within `jitter` of a random row of `starts`."""

        def start(seed: int) -> Array:
            own = np.random.default_rng(seed)
            return own.choice(starts) + jitter * own.uniform(-1, 1, starts.shape[1]) * own.random()

        def report(chains: list[Any]) -> None:
            phase.update(sum(c.finished_draws for c in chains) / sum(c.total_draws for c in chains))

        compiled = self._compiled.with_data(**{s.name: points for s, points in subsets.items()})
        trace = self._sample(
            dataclasses.replace(compiled, initial_point_func=start),
            **({"adaptation": "low_rank"} | settings),
            cores=self._cores,
            seed=int(rng.integers(2**63)),
            save_warmup=False,
            progress_bar=False,
            progress_callback=report,
        )
        return Chains(trace.posterior["position"].values, trace.sample_stats.to_dataset())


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
