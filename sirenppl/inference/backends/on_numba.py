"""nutpie's NUTS."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import xarray as xr
from pytensor.graph import graph_replace

from sirenppl.data.columns import Array
from sirenppl.inference.backends.choice import STATS, STEP_JITTER, Interrupted, Settings
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.threads import cores

_ARVIZ_NAMES = {"logp": "lp", "depth": "tree_depth", "mean_tree_accept": "acceptance_rate"}


class Nutpie:
    """An `Engine` for the log-density `outputs[0]` of a position and of data."""

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        # nutpie copies the data that it finds into the compiled code, so it gets next to none.
        stand_ins = {
            value: pytensor.shared(
                np.zeros([1 if size is None else size for size in value.type.shape], value.dtype),
                f"data_{k}",
                shape=value.type.shape,
            )
            for k, value in enumerate(inputs[1:])
        }
        with pm.Model(model=None) as flat:
            position = pm.Flat("position", shape=inputs[0].type.shape)
            pm.Potential("density", graph_replace(outputs[0], stand_ins | {inputs[0]: position}))
        # The interpreted mode spares nutpie from compiling its helpers. With fast maths, code from
        # the cache would round otherwise than fresh code, and a seed would not repeat.
        with pytensor.config.change_flags(mode="FAST_COMPILE", numba__fastmath=False):
            self._compiled = nutpie.compile_pymc_model(flat)

    def run(
        self,
        data: list[Array],
        starts: Array,
        settings: Settings,
        seed: int,
        update: Callable[[float], None],
    ) -> xr.Dataset:
        requests: set[int] = set()

        def any_start(request: int) -> Array:
            requests.add(request)
            return np.random.default_rng(request).choice(np.concatenate(starts))

        def own_start(request: int) -> Array:
            turn = sorted(requests).index(request) if request in requests else request
            return np.random.default_rng(request).choice(starts[turn % len(starts)])

        def report(chains: list[Any]) -> None:
            update(sum(c.finished_draws for c in chains) / sum(c.total_draws for c in chains))

        used = {variable.name for variable in self._compiled.shared_var_keys}
        named = {f"data_{k}": values for k, values in enumerate(data)}
        compiled = self._compiled.with_data(**{name: named[name] for name in used})
        # nutpie asks for a start by a random number, not by chain. A very short run shows which.
        rehearsal = settings._replace(tune=settings.chains, draws=settings.chains, maxdepth=1)
        _start(compiled, any_start, rehearsal, seed=seed).wait()
        running = _start(compiled, own_start, settings, seed=seed, progress_callback=report)
        try:
            return _flattened(running.wait())
        except KeyboardInterrupt:
            trace = running.abort()
            if "position" not in trace.posterior:
                raise
            raise Interrupted(_rectangle(_flattened(trace))) from None


def _start(compiled: Any, start: Callable[[int], Array], settings: Settings, **more: Any) -> Any:
    # A blocking call would swallow an interrupt.
    return nutpie.sample(
        dataclasses.replace(compiled, initial_point_func=start),
        **settings._asdict(),
        **more,
        blocking=False,
        cores=cores.get(),
        progress_bar=False,
        save_warmup=False,
        step_size_jitter=STEP_JITTER,
        store_gradient=True,
    )


def _flattened(trace: xr.DataTree) -> xr.Dataset:
    stats = trace.sample_stats.to_dataset().rename(_ARVIZ_NAMES)
    vectors = {"position": trace.posterior["position"], "gradient": stats["gradient"]}
    dims = "chain", "draw", "coordinate"
    return stats[list(STATS)].assign({name: (dims, v.values) for name, v in vectors.items()})


def _rectangle(trace: xr.Dataset) -> xr.Dataset:
    """The most draws that chains of one length can hold."""
    lengths = trace["position"].notnull().all("coordinate").sum("draw").values
    length = max(lengths, key=lambda n: n * np.sum(lengths >= n))
    return trace.isel(chain=lengths >= length, draw=slice(length))
