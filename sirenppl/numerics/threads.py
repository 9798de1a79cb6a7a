"""Work in threads, on as many cores as the caller allows."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import numba
from threadpoolctl import threadpool_limits

cores = ContextVar("cores", default=numba.config.NUMBA_NUM_THREADS)


@contextmanager
def using_cores(count: int | None = None) -> Iterator[None]:
    """Our threads take a core each, and one BLAS thread keeps the arithmetic repeatable."""
    token = cores.set(count or cores.get())
    try:
        with threadpool_limits(1):
            yield
    finally:
        cores.reset(token)


def in_threads[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The results in order."""
    with ThreadPoolExecutor(cores.get()) as pool:
        yield from pool.map(work, items)
