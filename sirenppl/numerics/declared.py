"""Components that print as the call that made them."""

import reprlib
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt

from sirenppl.data.calls import check_call


class Declared:
    """Its printed form shows the arguments, with variables by name."""

    arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        component = super().__new__(cls)
        if args or kwargs:  # A copy is made without any.
            check_call(cls.__init__, cls.__name__, (component, *args), kwargs)
        component.arguments = args, kwargs
        return component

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
