"""A hash of a user's function, which changes with its code or with anything that it reads."""

import copyreg
import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from pytensor.graph import Variable
from pytensor.graph.traversal import toposort

from sirenppl.data.digests import digest
from sirenppl.ensembles.code import is_library, values_read
from sirenppl.numerics.declared import Declared

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...), type(NotImplemented))
# What Python notes about a class or a module, which differs with its place or its past use.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__annotations__", "__slotnames__"),
    *("__firstlineno__", "__dataclass_fields__", "__dataclass_params__", "__orig_bases__"),
    "_abc_impl",
}
_LONGEST_PATH = 1024
# A longer array of text is a column of data.
_MOST_PATHS = 1000


class Fingerprint(NamedTuple):
    """What makes two runs the same study."""

    function: str
    """A hash of the code, and of the values that it reads."""
    files: dict[str, str]
    """A hash of each file that those values name."""
    environment: dict[str, str]
    """A hash of each environment variable that they name, if the code reads any."""
    unfollowed: list[str]
    """The values whose content is unknown, and why."""


def fingerprint(function: Callable, texts: Iterable[str] = ()) -> Fingerprint:
    """Comments do not count, and a library's code counts by its name.

    `texts` are further strings that the function is given, and that may name files.
    """
    content = _Content(texts)
    hashed = content.of(function)
    names = sorted(content.texts & set(os.environ)) if content.reads_environment else []
    environment = {name: digest(os.environ[name]) for name in names}
    files = _files(content.texts | {os.environ[name] for name in names})
    return Fingerprint(hashed, files, environment, sorted(content.unfollowed))


class _Content:
    """Hashes any object by what pickle would save of it, less its caches."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = set(texts)
        self.unfollowed: set[str] = set()
        self.reads_environment = False
        self._name = "the function"
        # Holding each object keeps its id from being reused.
        self._known: dict[int, tuple[Any, str]] = {}

    def of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            if type(value) is str:
                self.texts.add(value)
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, f"cycle {type(value).__name__}"
            try:
                hashed = digest(
                    self.of(type(value)) if _is_users(value) else "", self._parts(value)
                )
            except Exception as error:  # A user's object can raise anything.
                hashed = type(value).__qualname__
                self.unfollowed.add(f"{self._name}, at a {hashed} ({error})")
            self._known[id(value)] = value, hashed
        return self._known[id(value)][1]

    def _each(self, *values: Any) -> list[str]:
        return [self.of(value) for value in values]

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, self._each(*value)
        if kind in (dict, MappingProxyType):
            return "dict", [self._each(*item) for item in value.items()]
        if kind in (set, frozenset):
            return "set", sorted(self._each(*value))
        self.reads_environment |= value is os.environ or value is os.getenv
        # These belong to the process, and the workers have their own.
        if any(value is v for v in (os.environ, sys.stdout, sys.stderr, np.random.mtrand._rand)):
            return "the process's"
        if name := _library_name(value):
            return name
        return self._code(value) or self._data(value) or self._pickled(value)

    def _code(self, value: Any) -> Any:
        match value:
            case CodeType():
                flow = value.co_code, value.co_exceptiontable, value.co_names
                arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
                self.reads_environment |= not {"environ", "getenv"}.isdisjoint(value.co_names)
                return self._each(*flow, arguments, value.co_consts)
            case FunctionType():
                own = value.__code__, value.__defaults__, value.__kwdefaults__, vars(value)
                return self._each(*own), [self._named(*read) for read in values_read(value)]
            case MethodType():
                return self._each(value.__func__, value.__self__)
            case staticmethod() | classmethod():
                return self._each(value.__func__)
            case property():
                return self._each(value.fget, value.fset)
            case cached_property():
                return self._each(value.func)
            case type():
                members = {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
                return self._each(value.__name__, value.__bases__, members)
            case ModuleType():
                members = {k: v for k, v in vars(value).items() if not k.startswith("__")}
                return "module", [(k, self._named(k, members[k])) for k in sorted(members)]
        if not _is_users(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            return self._each(type(value), value.__wrapped__)  # Cached, or compiled.
        return None

    def _named(self, name: str, value: Any) -> str:
        outer = self._name
        self._name = name
        hashed = self.of(value)
        self._name = outer
        return hashed

    def _data(self, value: Any) -> Any:
        """For types whose pickles hold caches, or depend on the layout in memory."""
        from astropy.units import UnitBase  # Slow to import.

        match value:
            case PurePath():
                return self._each(str(value))
            case Enum():
                return self._each(value.name, value.value)
            case UnitBase():
                return self._each(value.to_string())
            case np.ndarray() | np.generic():
                return self._array(value)
            case pd.DataFrame():
                return self._each(dict(enumerate(value.items())), value.attrs)
            case pd.Series():
                return self._each(value.name, value.index.to_numpy(), value.to_numpy())
            case xr.DataTree():
                return self._each(value.to_dict())
            case xr.Dataset() | xr.DataArray():
                return self._each(value.compute().to_dict(data="array"))
            case Variable():
                return self._graph(value)
            case Declared() if not _is_users(value):
                # Its other attributes follow from its arguments, or fill up as it is used.
                simple = Variable | Declared | str | float | int
                public = {k: v for k, v in _uncached(value, vars(value)).items() if k[0] != "_"}
                kept = {
                    k: v for k, v in public.items() if isinstance(v, simple) or type(v) is tuple
                }
                return self._each(type(value), kept)
        return None

    def _array(self, value: Any) -> Any:
        plain = np.asarray(value)
        if plain.dtype.hasobject or (plain.dtype.kind == "U" and plain.size <= _MOST_PATHS):
            content: Any = self.of(plain.tolist())
        else:
            content = np.ascontiguousarray(plain).reshape(-1).view(np.uint8)
        labels = [getattr(value, name, None) for name in ("unit", "mask", "name")]
        own = vars(value) if _is_users(value) else None
        return str(plain.dtype), plain.shape, content, self._each(*labels, own)

    def _graph(self, value: Variable) -> Any:
        if value.owner is None:
            held = (
                value.get_value() if hasattr(value, "get_value") else getattr(value, "data", None)
            )
            return self._each(value.name, held)
        # From the inputs up, since a graph can be deeper than Python's recursion.
        if any(v.owner and id(v) not in self._known for v in value.owner.inputs):
            known = [held for held, _ in self._known.values() if isinstance(held, Variable)]
            for node in toposort(value.owner.inputs, blockers=known):
                self._each(*node.inputs)
        inner = getattr(value.owner.op, "inner_outputs", None)
        return self._each(str(value.owner.op), value.index, value.owner.inputs, inner)

    def _pickled(self, value: Any) -> Any:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            if not is_library(getattr(value, "__module__", type(value).__module__)):
                raise TypeError("it is known by its name alone")
            return reduced
        padded: list[Any] = [*reduced, None, None, None]
        maker, arguments, state, items, pairs = padded[:5]
        if isinstance(state, dict) and not _is_users(value):
            state = _uncached(value, state)
        return self._each(maker, arguments, state, list(items or ()), list(pairs or ()))


def _is_users(value: Any) -> bool:
    module = type(value).__module__
    # Cython's own types have no module, or one that cannot be imported.
    is_compiled = not isinstance(module, str) or module.startswith(("builtins", "_cython"))
    return not is_compiled and not is_library(module)


def _library_name(value: Any) -> str | None:
    """The full name of a module, class or function that a library provides."""
    if isinstance(value, ModuleType):
        return value.__name__ if is_library(value.__name__) else None
    if not callable(value) or not is_library(module := getattr(value, "__module__", None)):
        return None
    name = getattr(value, "__qualname__", "")
    found: Any = sys.modules.get(module or "")
    for part in name.split("."):
        found = getattr(found, part, None)
    # `dataclasses.make_dataclass` and the like give a user's class the name of their own module.
    is_class = isinstance(value, type) and module not in ("types", "abc")
    return f"{module}.{name}" if found is value or is_class else None


def _uncached(value: Any, state: dict[str, Any]) -> dict[str, Any]:
    """What a cached property holds depends on whether the object has been used."""
    from astropy.utils import lazyproperty  # Slow to import.

    caches = {
        name
        for base in type(value).__mro__
        for name, member in vars(base).items()
        if isinstance(member, cached_property | lazyproperty)
    }
    return {name: held for name, held in state.items() if name not in caches}


def _files(texts: set[str]) -> dict[str, str]:
    """The files that the strings name, alone or within a folder that one of them names."""
    texts = {text for text in texts if 0 < len(text) < _LONGEST_PATH}
    folders = [text for text in texts if os.path.isdir(text)]  # noqa: PTH112 (it never raises)
    inner = [text.lstrip("/") for text in texts if "." in text]
    named = texts | {str(Path(folder, name)) for folder in folders for name in inner}
    found = {}
    for name in sorted(named):
        # Code counts by what it does, and not by its text.
        if not name.endswith(".py") and os.path.isfile(name) and os.access(name, os.R_OK):  # noqa: PTH113
            with Path(name).open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return found
