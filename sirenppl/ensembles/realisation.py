"""One realisation, on a worker."""

import gc
import inspect
import threading
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle
import numpy as np
import xarray as xr

from sirenppl.ensembles.store import LEVELS, RESERVED
from sirenppl.inference.groups import scalars_of
from sirenppl.inference.report import report
from sirenppl.inference.sample import ensemble_rng
from sirenppl.numerics.threads import using_cores

# PyTensor is not safe in threads, so a worker's threads all serve one realisation.
_one_at_a_time = threading.Lock()
_RUNS_PER_FULL_SEARCH = 25


class Runner:
    """Holds the user's function, as the driver sent it."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled, self._function, self._runs = pickled, None, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self._pickled,)

    def run(self, seed: list[int], setting: dict[str, Any]) -> dict[str, Any]:
        from distributed import get_worker

        with _one_at_a_time, using_cores(get_worker().state.nthreads), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The fit failed its checks")
            own, spare = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2))
            token = ensemble_rng.set(spare)
            try:
                return _record(self._loaded()(own, **setting), setting)
            except Exception:
                return {"error": traceback.format_exc()}
            finally:
                ensemble_rng.reset(token)
                self._free_memory()

    def _loaded(self) -> Any:
        if self._function is None:
            self._function = cloudpickle.loads(self._pickled)
        return self._function

    def _free_memory(self) -> None:
        """A model's graph has cycles, and holds its data. What survives is seldom searched."""
        self._runs += 1
        if self._runs % _RUNS_PER_FULL_SEARCH == 0:
            gc.unfreeze()
        gc.collect()
        gc.freeze()


def require_keywords(function: Callable, names: list[str]) -> None:
    try:
        inspect.signature(function).bind(None, **dict.fromkeys(names))
    except TypeError as error:
        raise TypeError(
            f"The function must take a random generator, and then the settings {names}: {error}."
        ) from None


def _record(returned: Any, setting: dict[str, Any]) -> dict[str, Any]:
    if isinstance(returned, xr.DataTree):
        returned = (returned,)
    elif isinstance(returned, Mapping):
        returned = None, {}, returned
    if not isinstance(returned, tuple) or not 1 <= len(returned) <= 3:
        raise TypeError(
            f"The function must return idata, truth; it gave {type(returned).__name__}."
        )
    parts: list[Any] = [*returned, {}, {}]
    idata, truth, numbers = parts[:3]
    if taken := [name for name in numbers if name in RESERVED or name in setting]:
        raise ValueError(f"The names {taken} are taken: call those numbers something else.")
    record: dict[str, Any] = {"numbers": {str(k): float(v) for k, v in numbers.items()}}
    if idata is None:
        return record
    scalars = {name: draws.values.ravel() for name, draws in scalars_of(idata).items()}
    if unknown := [name for name in truth if name not in scalars]:
        raise ValueError(
            f"The truth names {unknown}, but the posterior's scalars are {[*scalars]}."
        )
    if "diagnostics" in idata.children:
        record["failed_checks"] = report(idata).objections
    return record | {"parameters": {k: _summary(v, truth.get(k)) for k, v in scalars.items()}}


def _summary(draws: np.ndarray, truth: Any) -> dict[str, Any]:
    found = {"mean": float(draws.mean()), "sd": float(draws.std())}
    if truth is not None:
        found |= {"truth": float(truth), "rank": float(np.mean(draws < truth))}
    return found | {"quantiles": np.quantile(draws, LEVELS).tolist()}
