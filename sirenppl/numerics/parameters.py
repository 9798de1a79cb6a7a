"""Parameters: numbers, astropy quantities or tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from sirenppl.data.columns import in_unit

type Tensor = pt.TensorVariable
type Parameter = Any
"""A number, an astropy quantity or any scalar PyTensor expression."""


def tensor(value: Any, name: str, unit: str | None = None) -> Tensor:
    """A double-precision tensor of any shape, in `unit`."""
    value = in_unit(value, unit, name)
    if isinstance(value, pytensor.graph.Variable):
        return pt.cast(pt.as_tensor(value), "float64")
    try:
        return pt.constant(np.asarray(value, dtype=float))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{name} must be a number or a tensor, got {value!r}. For a prior, give a variable "
            f"such as pm.Uniform({name!r}, low, high)."
        ) from error


def parameter(
    value: Parameter,
    name: str,
    unit: str | None = None,
    *,
    positive: bool = False,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> Tensor:
    """A scalar tensor. A fixed value is checked here; a sampled one is up to its prior."""
    result = tensor(value, name, unit)
    if result.ndim:
        raise ValueError(f"{name} must be a scalar, but has {result.ndim} dimensions.")
    if (number := fixed_value(result)) is not None:
        if not np.isfinite(number) or (positive and number <= 0):
            wanted = "positive" if positive else "finite"
            raise ValueError(f"{name} must be a {wanted} number, got {value}.")
        if not within[0] <= number <= within[1]:
            raise ValueError(f"{name} must be between {within[0]} and {within[1]}, got {value}.")
    return result


def own_formula(function: Callable[[Tensor], Any], what: str) -> Callable[[Tensor], Tensor]:
    """A user's function of a tensor, with an error that explains a failure."""
    if not callable(function):
        raise TypeError(f"{what} must be a function, got {function!r}.")

    def formula(x: Tensor) -> Tensor:
        try:
            return pt.as_tensor(function(x))
        except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise TypeError(
                f"{what} is given a tensor, and failed: {error}\nNumPy, SciPy, `math` and `if` do "
                "not work on tensors. Use pm.math.exp, pm.math.where, pm.logp and the like."
            ) from error

    return formula


def data(values: Any, name: str) -> Tensor:
    """Values that, unlike a constant, are no part of the compiled code."""
    return pytensor.shared(np.asarray(values, float), name, shape=np.shape(values))


def fixed_value(value: Tensor) -> float | None:
    """The number that a scalar tensor was made from, if it was."""
    return float(value.data) if isinstance(value, pt.TensorConstant) else None


def require_order(lower: Tensor, upper: Tensor, names: tuple[str, str]) -> None:
    """Refuse fixed bounds that are the wrong way round."""
    low, high = fixed_value(lower), fixed_value(upper)
    if low is not None and high is not None and low >= high:
        raise ValueError(f"{names[0]} ({low}) must be below {names[1]} ({high}).")


def active_model(component: str) -> pm.Model:
    """The model in whose `with` block a component is being declared."""
    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise TypeError(
            f"{component} adds variables to a model, so declare it inside `with pm.Model():`."
        )
    return model
