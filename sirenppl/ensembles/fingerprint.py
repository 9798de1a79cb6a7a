"""A hash of a user's function, which changes with its code or with the values that it uses."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
from pytensor.graph import Variable

from sirenppl.data.digests import digest
from sirenppl.numerics.declared import Declared


def fingerprint(function: Callable) -> str:
    """It follows the helpers in the function's own module. Comments do not count."""
    home = getattr(function, "func", function).__module__
    seen: set[int] = set()

    def parts(value: Any) -> Any:
        match value:
            case None | str() | bytes() | int() | float() | range() | np.generic() | PurePath():
                return repr(value)
            case np.ndarray() if unit := getattr(value, "unit", None):
                return parts((np.asarray(value), str(unit)))
            case np.ndarray():
                return value if value.dtype.kind in "biuf" else parts(value.tolist())
            case list() | tuple():
                return [parts(item) for item in value]
            case set() | frozenset():
                return sorted(digest(parts(item)) for item in value)
            case pd.Series():
                return parts(value.to_numpy())
            case Mapping() | pd.DataFrame():
                return parts(list(value.items()))
            case partial():
                return parts((value.func, value.args, value.keywords))
            case MethodType():
                return parts((value.__func__, value.__self__))
            case CodeType():
                return parts((value.co_code, value.co_names, value.co_consts))
        if id(value) in seen:
            return None
        seen.add(id(value))
        if isinstance(value, FunctionType) and value.__module__ == home:
            used = [value.__globals__.get(name) for name in _names(value.__code__)]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return parts((value.__code__, value.__defaults__, value.__kwdefaults__, used, cells))
        if isinstance(value, Declared) and type(value).__module__ != home:
            return type(value).__qualname__, parts(value.arguments)
        if isinstance(value, Variable):
            return parts((str(value.owner.op), value.owner.inputs) if value.owner else _leaf(value))
        if type(value).__module__.startswith("sirenppl."):
            # What a cached property holds depends on whether the object has been used.
            cached = {k for k, v in vars(type(value)).items() if isinstance(v, cached_property)}
            return parts({k: v for k, v in vars(value).items() if k not in cached})
        if type(value).__module__ == home:
            return parts((getattr(value, "__dict__", None), dict(vars(type(value)))))
        return getattr(value, "__qualname__", type(value).__qualname__)

    return digest(parts(function))


def _leaf(value: Variable) -> Any:
    return value.get_value() if hasattr(value, "get_value") else getattr(value, "data", value.name)


def _names(code: CodeType) -> list[str]:
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part)]
    return [name for name in (*code.co_names, *inner) if not name.startswith("__")]
