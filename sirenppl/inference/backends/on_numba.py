"""nutpie's NUTS."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.compile.mode import NUMBA, Mode
from pytensor.graph import rewrite_graph
from pytensor.link.numba.dispatch.basic import get_numba_type, numba_njit
from pytensor.link.numba.linker import NumbaLinker

from sirenppl.data.columns import Array
from sirenppl.inference.backends.choice import STATS, STEP_JITTER, Interrupted, Settings
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.threads import cores

_ARVIZ_NAMES = {"logp": "lp", "depth": "tree_depth", "mean_tree_accept": "acceptance_rate"}


class _ThreadedLinker(NumbaLinker):
    """Its code releases the interpreter's lock, so that chains run side by side."""

    def jit_compile(self, fn_and_cache: tuple[Any, str | None]) -> Any:
        function, key = fn_and_cache
        return numba_njit(function.py_func, final_function=True, cache=bool(key), nogil=True)


class Nutpie:
    """An `Engine` for the log-density `outputs[0]` of a position and of data.

    nutpie calls it through Python. Its own wrappers would take 10 s to compile on every run.
    """

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        density = rewrite_graph(outputs[0], include=("canonicalize", "stabilize"))
        mode = Mode(_ThreadedLinker(), NUMBA.provided_optimizer)
        # With fast maths, code from the cache would round otherwise than fresh code, and a seed
        # would not repeat.
        with pytensor.config.change_flags(numba__fastmath=False):
            self._function = pm.compile(
                inputs, [density, pt.grad(density, inputs[0])], mode=mode, on_unused_input="ignore"
            ).vm.jit_fn
        # Or it would compile at its first call, in the midst of a chain.
        arrays = [get_numba_type(value.type, "C") for value in inputs]
        self._function.compile((numba.types.BaseTuple.from_types(arrays),))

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

        def evaluate(position: Array) -> tuple[float, Array]:
            try:
                value, gradient = self._function(position, *data)
            except (ArithmeticError, AssertionError, ValueError):
                return -np.inf, np.zeros_like(position)
            return float(value), np.ascontiguousarray(gradient)

        def begin(start: Callable[[int], Array], settings: Settings, **more: Any) -> Any:
            size = starts.shape[2]
            model = from_pyfunc(
                size,
                lambda: evaluate,
                lambda *_: lambda position: {"position": position.copy()},
                [np.dtype(float)],
                [(size,)],
                ["position"],
                make_initial_point_fn=start,
            )
            return _sample(model, settings, seed=seed, **more)

        data = [np.require(values, requirements=("C", "W")) for values in data]
        # nutpie asks for a start by a random number, not by chain. A very short run shows which.
        rehearsal = settings._replace(tune=settings.chains, draws=settings.chains, maxdepth=1)
        begin(any_start, rehearsal).wait()
        running = begin(own_start, settings, progress_callback=report)
        try:
            return _flattened(running.wait())
        except KeyboardInterrupt:
            trace = running.abort()
            if "position" not in trace.posterior:
                raise
            raise Interrupted(_rectangle(_flattened(trace))) from None


def _sample(model: Any, settings: Settings, **more: Any) -> Any:
    # A blocking call would swallow an interrupt.
    return nutpie.sample(
        model,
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
