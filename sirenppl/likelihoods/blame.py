"""Preparing events, and naming the one that an error is about."""

from collections.abc import Callable, Mapping

from sirenppl.fiducial import Fiducial
from sirenppl.numerics.threads import in_threads, using_cores


def each_event[T, R](work: Callable[[str, T], R], events: Mapping[str, T]) -> list[R]:
    """`work` on each name and event, in threads."""

    def blamed(name: str) -> R:
        try:
            return work(name, events[name])
        except ValueError as error:
            raise ValueError(f"Event {name!r}: {error}") from error

    Fiducial.of()  # Its first use compiles a graph, which threads must not do.
    with using_cores():
        return list(in_threads(blamed, events))
