"""Errors for wrong calls, which say what to do."""

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache, wraps
from pathlib import Path
from typing import Any

_signature = cache(inspect.signature)


def checked_call[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A decorator that runs `check_call` first."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        check_call(function, function.__qualname__.removesuffix(".__init__"), args, kwargs)
        return function(*args, **kwargs)

    return call


def check_call(
    function: Callable, title: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    """Refuse unknown keywords, missing arguments, and variables given in each other's places."""
    signature = _signature(function)
    places = {name: p for name, p in signature.parameters.items() if name != "self"}
    try:
        signature.bind_partial(*args, **kwargs)  # A misspelling comes before what it leaves out.
        given = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        close = [c for k in kwargs if k not in places for c in get_close_matches(k, places, 1)]
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise TypeError(f"{title}: {error}.{hint} It takes {_usage(places)}.") from None
    for place, value in given.items():
        name = getattr(value, "name", None) if hasattr(value, "owner") else None
        if place not in kwargs and name in places and given.get(name) is not value:
            raise TypeError(
                f"{title}: the variable {name!r} was given in the place of {place!r}. It takes "
                f"{_usage(places)}. If that is meant, write {place}={name}."
            )


def require_type(label: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        library = type(value).__module__.partition(".")[0]
        origin = "" if library in ("sirenppl", "builtins") else f"{library}'s "
        raise TypeError(
            f"{label} must be of type {kind.__name__}, got {origin}{type(value).__name__}. "
            + ("Declare it with sirenppl." if origin else "Check the order of the arguments.")
        )


def list_names(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def warn(message: str) -> None:
    """A warning that points at the user's own line."""
    warnings.warn(message, skip_file_prefixes=(f"{Path(__file__).parents[1]}{os.sep}",))


def _usage(places: dict[str, inspect.Parameter]) -> str:
    return f"({', '.join(name + '=' * (p.kind is p.KEYWORD_ONLY) for name, p in places.items())})"
