"""Components that print as the call that made them, and are never half overridden."""

import reprlib
from typing import Any, ClassVar, Self

import numpy as np
import pytensor.tensor as pt

from sirenppl.data.calls import check_call
from sirenppl.numerics.overrides import refuse_overrides, refuse_replacement


class Declared:
    """Its printed form shows the arguments, with variables by name.

    A user's subclass may override only the public methods in `_overridable`, which every part of
    the package goes through. Any other override is refused with the advice in `_route`.
    """

    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _overridable: ClassVar[tuple[str, ...]] = ()
    _route: ClassVar[str] = "Describe the change with the class's own arguments."

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        refuse_overrides(cls, cls._overridable, cls._route)
        component = super().__new__(cls)
        if args or kwargs:  # A copy is made without any.
            check_call(cls.__init__, cls.__name__, (component, *args), kwargs)
        component.arguments = args, kwargs
        return component

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(type(self), name):
            refuse_replacement(type(self), name, self._overridable, self._route)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        args, kwargs = self.arguments
        shown = [*map(brief, args), *(f"{name}={brief(value)}" for name, value in kwargs.items())]
        return f"{type(self).__name__}({', '.join(shown)})"


def brief(value: Any) -> str:
    if isinstance(value, Declared):
        return repr(value)
    if isinstance(value, pt.TensorVariable):
        return value.name or "<tensor>"
    if isinstance(value, np.ndarray | np.number):
        return f"<{value.size:,} values>" if value.ndim else str(value)
    return getattr(value, "__name__", None) or reprlib.repr(value)
