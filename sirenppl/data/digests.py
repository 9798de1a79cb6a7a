"""Short hashes that tell whether two results saw the same data."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """Of numbers, text, arrays, tables, and objects that hold those."""
    hashed = hashlib.sha256()
    for chunk in _chunks(parts):
        hashed.update(chunk)
    return hashed.hexdigest()[:16]


def _chunks(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield np.ascontiguousarray(value)
    elif isinstance(value, tuple | list):
        for part in value:
            yield from _chunks(part)
    elif isinstance(value, Mapping):
        yield from _chunks([(name, value[name]) for name in sorted(value)])
    elif callable(value):
        yield getattr(value, "__name__", "function").encode()
    elif hasattr(value, "__dict__"):
        yield from _chunks({k: v for k, v in vars(value).items() if not k.startswith("_")})
    else:
        yield f"{value},".encode()
