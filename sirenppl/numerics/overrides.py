"""A user's override of a method either reaches the likelihood, or is refused."""

import inspect
import os
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any

import pytensor.tensor as pt

from sirenppl.numerics.parameters import Tensor, tensor

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def refuse_overrides(kind: type, allowed: Collection[str], route: str) -> None:
    """Refuse a class that replaces any of our public methods and properties but `allowed`."""
    for name in _public_methods(kind):
        if name not in allowed and is_overridden(kind, name):
            raise TypeError(
                f"{kind.__name__} overrides {name}, which would not reach every part of the "
                f"likelihood. {route}"
            )


def refuse_replacement(kind: type, name: str, allowed: Collection[str], route: str) -> None:
    """Refuse to set a method on one object, whose graphs may have been built already."""
    if name in _public_methods(kind):
        advice = f"Override {name} in a subclass." if name in allowed else route
        raise TypeError(
            f"{name} cannot be replaced on one {kind.__name__}, because that would not reach "
            f"every part of the likelihood. {advice}"
        )


def is_overridden(kind: type, name: str) -> bool:
    """Whether a class's method of this name was written outside the package."""
    return not _is_our_method(inspect.getattr_static(kind, name))


def derivative(function: Callable[[Tensor], Tensor], z: Any) -> Tensor:
    """The slope of an elementwise function of redshift, which can be differentiated again."""
    z = tensor(z, "z").copy()
    return pt.grad(pt.sum(function(z) * pt.ones_like(z)), z, disconnected_inputs="ignore")


def _public_methods(kind: type) -> list[str]:
    return [
        name
        for base in kind.__mro__
        for name, member in vars(base).items()
        if (not name.startswith("_") or name == "__call__") and _is_our_method(member)
    ]


def _is_our_method(member: Any) -> bool:
    if isinstance(member, property | cached_property):
        member = member.fget if isinstance(member, property) else member.func
    # By its file, since `functools.wraps` copies a module's name.
    return isinstance(member, FunctionType) and member.__code__.co_filename.startswith(_PACKAGE)
