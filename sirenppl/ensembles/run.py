"""Running an ensemble on Dask."""

import itertools
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import xarray as xr

from sirenppl.data.calls import checked_call, warn
from sirenppl.ensembles import realisation
from sirenppl.ensembles.store import RESERVED, Job, Store
from sirenppl.inference.progress import Phases
from sirenppl.numerics.threads import cores
from sirenppl.readers.files import PathLike

MAX_JOBS = 1_000_000
# Dask's defaults profile each worker, and hand every freed array back to the system at once.
_LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@checked_call
def ensemble(
    function: Callable[..., Any],
    realisations: int,
    folder: PathLike,
    *,
    settings: Mapping[str, Sequence[Any]] | None = None,
    random_seed: int = 0,
    client: Any = None,
    workers: int | None = None,
    progressbar: bool = True,
) -> xr.Dataset:
    """Call `function(rng, **setting)` for each realisation, at each combination of settings.

    Parameters
    ----------
    function
        It simulates with the generator `rng`, fits, and returns `idata, truth`, where `truth` is a
        dict of the parameters' true values. It may add a third item, a dict of further numbers,
        or return only `idata`, or only such a dict.
    folder
        Each finished realisation is saved here. A rerun does only the missing and the failed ones,
        and may ask for more. One with another seed, other settings or another function is
        refused. A function counts with its code, and the content of whatever it reads.
    settings
        For each keyword of `function`, a list of numbers or of strings.
    random_seed
        With its number, it fixes a realisation's generator, which is the same for all settings.
    client
        A `distributed.Client`. By default there are local processes: `workers`, or one per core.

    Returns
    -------
    Over the settings, `realisation` and `parameter`: each posterior's `mean`, `sd` and `quantiles`,
    the `truth` and its `rank` in the posterior. `error` holds a failed realisation's traceback, and
    `failed_checks` what `sp.report` objected to.
    """
    if not callable(function):
        raise TypeError(f"The first argument is the function to run, not {function!r}.")
    counts = {"realisations": (realisations, 1), "random_seed": (random_seed, 0)}
    for name, (count, least) in (
        counts | {"workers": (1 if workers is None else workers, 1)}
    ).items():
        if not (isinstance(count, int | np.integer) and count >= least):
            raise ValueError(f"{name} must be an integer of at least {least}, got {count!r}.")
    if client is not None and workers is not None:
        raise ValueError("Give a client, or a number of local workers, but not both.")
    grid = {name: _plain(name, values) for name, values in (settings or {}).items()}
    realisation.require_keywords(function, list(grid))
    shape = (realisations, *map(len, grid.values()))
    if np.prod(shape, dtype=float) > MAX_JOBS:
        raise ValueError(f"An ensemble takes up to {MAX_JOBS:,} fits, and this has {shape}.")
    store = Store.open(Path(folder), function, grid, int(random_seed), realisations)
    jobs = [job for job in itertools.product(*map(range, shape)) if not store.is_done(job)]
    if jobs:
        with _cluster(client, min(workers or cores.get(), len(jobs))) as cluster:
            _run(cluster, function, store, jobs, progressbar)
    result = store.read(realisations)
    warn_of_errors(result)
    return result


def warn_of_errors(result: xr.Dataset) -> None:
    if errors := [text for text in result["error"].values.ravel() if text]:
        warn(
            f"{len(errors)} of {result['error'].size} realisations failed, and count in no mean. "
            f"result['error'] holds each reason. The first:\n{errors[0]}"
        )


def _run(client: Any, function: Callable, store: Store, jobs: list[Job], visible: bool) -> None:
    from distributed import KilledWorker, as_completed

    with warnings.catch_warnings():
        # The function may carry a catalogue. As a task, it outlives the worker that holds it.
        warnings.filterwarnings("ignore", "Sending large graph")
        held = client.submit(realisation.Runner, cloudpickle.dumps(function), pure=False)
    futures = {
        client.submit(
            realisation.Runner.run,
            held,
            store.seed(job),
            store.setting(job),
            pure=False,
            priority=-k,
        ): job
        for k, job in enumerate(jobs)
    }
    try:
        with Phases(visible)("ensemble") as phase:
            for done, future in enumerate(as_completed(list(futures), loop=client.loop), 1):
                try:
                    record = future.result()
                except KilledWorker:
                    record = {"error": "The workers that ran it died, perhaps for lack of memory."}
                store.write(futures.pop(future), record)
                phase.update(done / len(jobs))
    finally:
        client.cancel(list(futures))


@contextmanager
def _cluster(client: Any, workers: int) -> Iterator[Any]:
    if client is not None:
        yield client
        return
    import dask
    from distributed import Client, LocalCluster  # Slow to import.

    # New processes import the main script, which would then need a guard. Ours see an empty one.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    options: dict[str, Any] = {"memory_limit": 0, "host": "127.0.0.1"}
    options |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    environment = dict(os.environ)
    try:
        with (
            dask.config.set(_LOCAL_SETTINGS),
            LocalCluster(
                n_workers=workers, threads_per_worker=1, silence_logs=logging.ERROR, **options
            ) as cluster,
            Client(cluster, set_as_default=False) as local,
        ):
            yield local
    finally:
        sys.modules["__main__"] = script
        os.environ.clear()  # Dask limits the threads of all later programs.
        os.environ.update(environment)


def _plain(name: str, values: Any) -> list[Any]:
    if name in RESERVED:
        raise ValueError(f"A setting cannot be called {name!r}: the result uses that name.")
    is_list = isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
    plain = [v.item() if isinstance(v, np.generic) else v for v in values] if is_list else []
    is_alike = any(all(isinstance(v, kind) for v in plain) for kind in (str, int | float))
    if not plain or not is_alike or len(set(plain)) < len(plain) or any(v != v for v in plain):
        raise ValueError(
            f"The setting {name!r} must be a list of distinct numbers, or of strings, got "
            f"{values!r}. For other objects, give names and look them up in the function."
        )
    return plain
