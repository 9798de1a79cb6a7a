"""The fingerprint that a folder of format 1 holds, for the functions that it describes in full."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sirenppl.data.digests import digest
from sirenppl.ensembles.code import is_library, values_read
from sirenppl.numerics.declared import Declared


def first_fingerprint(function: Callable) -> str | None:
    """None if the function reads anything whose content that format did not record."""
    home = getattr(function, "func", function).__module__
    seen: set[int] = set()

    def parts(value: Any) -> Any:
        match value:
            case None | str() | bytes() | int() | float() | range() | np.generic() | PurePath():
                return repr(value)
            case np.ndarray() if type(value) is np.ndarray and value.dtype.kind in "biuf":
                return value
            case list() | tuple() if type(value) in (list, tuple):
                return [parts(item) for item in value]
            case dict() if type(value) is dict:
                return parts(list(value.items()))
            case partial():
                return parts((value.func, value.args, value.keywords))
            case CodeType():
                return parts((value.co_code, value.co_names, value.co_consts))
        if id(value) in seen:
            return None
        seen.add(id(value))
        if isinstance(value, FunctionType) and value.__module__ == home and not vars(value):
            used = [value.__globals__.get(name) for name in _names(value.__code__)]
            if any(not _is_recorded(name, value) for name, _ in values_read(value)):
                raise LookupError
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return parts((value.__code__, value.__defaults__, value.__kwdefaults__, used, cells))
        if isinstance(value, Declared) and is_library(type(value).__module__):
            return type(value).__qualname__, parts(value.arguments)
        if isinstance(value, ModuleType) and is_library(value.__name__):
            return "module"
        is_code = isinstance(value, type | FunctionType | BuiltinFunctionType)
        if is_code and is_library(value.__module__) and "<" not in value.__qualname__:
            return value.__qualname__
        raise LookupError

    try:
        return digest(parts(function))
    except (LookupError, ImportError, ValueError):
        return None


def _is_recorded(name: str, function: FunctionType) -> bool:
    """Imports within the function were not, nor was the command line."""
    known = function.__globals__.keys() | function.__code__.co_freevars
    return name.partition(".")[0] in known and name != "sys.argv"


def _names(code: CodeType) -> list[str]:
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part)]
    return [name for name in (*code.co_names, *inner) if not name.startswith("__")]
