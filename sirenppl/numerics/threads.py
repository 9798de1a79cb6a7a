"""Work in threads, on as many cores as the caller allows."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps

import numba
from threadpoolctl import threadpool_limits

cores = ContextVar("cores", default=numba.config.NUMBA_NUM_THREADS)
_graph_lock = threading.RLock()


def one_at_a_time[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A decorator for work that compiles or runs graphs, which the user's threads take in turn.

    PyTensor's settings and its compiled functions' storage are shared by the whole process. Our
    own threads, of `in_threads`, must not call such work.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with _graph_lock:
            return function(*args, **kwargs)

    return call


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
