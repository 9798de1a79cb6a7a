"""Preparing events, and naming the one that an error is about."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numba
from threadpoolctl import threadpool_limits

from sirenppl.cosmology import Fiducial


def each_event[T, R](work: Callable[[str, T], R], events: Mapping[str, T]) -> list[R]:
    """`work` on each name and event, in threads."""

    def blamed(name: str) -> R:
        try:
            return work(name, events[name])
        except ValueError as error:
            raise ValueError(f"Event {name!r}: {error}") from error

    Fiducial.of()  # Its first use compiles a graph, which threads must not do.
    with threadpool_limits(1), ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        return list(pool.map(blamed, events))


def list_names(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
