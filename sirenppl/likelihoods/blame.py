"""Naming the event that an error is about."""

from collections.abc import Callable, Mapping, Sequence


def each_event[T, R](work: Callable[[str, T], R], events: Mapping[str, T]) -> list[R]:
    results = []
    for name, event in events.items():
        try:
            results.append(work(name, event))
        except ValueError as error:
            raise ValueError(f"Event {name!r}: {error}") from error
    return results


def list_names(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
