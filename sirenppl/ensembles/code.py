"""What a user's code reads, from its bytecode, and whether code is a user's or a library's."""

import dis
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_LIBRARY_ROOTS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])


def is_library(module: Any) -> bool:
    """Whether a module is Python's, ours or an installed package's."""
    package = module.partition(".")[0] if isinstance(module, str) else ""
    if package in ("", "__main__"):
        return False
    if package in sys.modules:
        place = getattr(sys.modules[package], "__file__", None)
        folders = vars(sys.modules[package]).get("__path__", ())
    elif spec := find_spec(package):
        place = spec.origin if spec.has_location else None
        folders = spec.submodule_search_locations or ()
    else:
        return False
    if not (place := place or next(iter(folders), None)):
        return package in sys.stdlib_module_names
    path = Path(place)
    is_installed = not _LIBRARY_FOLDERS.isdisjoint(path.parts)
    return is_installed or any(map(path.is_relative_to, _LIBRARY_ROOTS))


def values_read(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals, enclosed variables and user's modules that a function reads, with their names.

    Of a module or a namespace of options, only the attributes that it names count.
    """
    enclosed = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            enclosed[name] = cell.cell_contents
    # A library's own globals are no input, but what its decorators enclose may be.
    is_own = not is_library(function.__globals__.get("__name__"))
    spaces = dict.fromkeys(("LOAD_GLOBAL", "LOAD_NAME"), function.__globals__ if is_own else {})
    spaces["LOAD_DEREF"] = enclosed
    for code in _nested(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME" and is_own:
                level, names = (earlier.argval for earlier in steps[at - 2 : at])
                yield from _imported(function, step.argval, names, level)
            elif step.opname in spaces and step.argval in spaces[step.opname]:
                yield _narrowed(step.argval, spaces[step.opname][step.argval], steps[at + 1 :])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _narrowed(name: str, value: Any, following: list[dis.Instruction]) -> tuple[str, Any]:
    for step in following:
        is_namespace = isinstance(value, ModuleType) or type(value) in (Namespace, SimpleNamespace)
        if step.opname != "LOAD_ATTR" or not is_namespace or not hasattr(value, step.argval):
            break
        name += f".{step.argval}"
        value = getattr(value, step.argval)
    return name, value


def _imported(
    function: FunctionType, module: str, names: tuple[str, ...] | None, level: int
) -> Iterator[tuple[str, Any]]:
    if not level and is_library(module):
        return
    found = __import__(module, function.__globals__, None, names or (), level)
    if names is None:
        yield module, found
    yield from ((name, getattr(found, name)) for name in names or ())
