"""Modified propagation: gravitational waves that fade differently from light."""

from typing import Any

import pytensor.tensor as pt

from sirenppl.numerics.declared import Declared
from sirenppl.numerics.overrides import derivative, is_overridden
from sirenppl.numerics.parameters import Parameter, Tensor, own_formula, parameter, tensor

__all__ = ["Xi"]


class Xi(Declared):
    """The wave's distance over light's is `Xi0 + (1 - Xi0) / (1 + z)**n`.

    General relativity has `Xi0 = 1`. For another law, override `ratio` in a subclass; its slope
    follows by differentiation.

    Parameters
    ----------
    Xi0
        The ratio of the two distances at high redshift.
    n
        How quickly the ratio approaches `Xi0`.

    Examples
    --------
    >>> class Linear(Xi):
    ...     def ratio(self, z):
    ...         return 1 + self.n * z
    >>> float(Linear(1, 0.5).log_slope(2.0).eval())
    0.25
    """

    _overridable = ("ratio",)
    _route = "Override ratio(z) in a subclass; its slope follows by differentiation."

    def __init__(self, Xi0: Parameter, n: Parameter) -> None:
        self.Xi0 = parameter(Xi0, "Xi0", positive=True)
        self.n = parameter(n, "n")

    def ratio(self, z: Tensor) -> Tensor:
        """The gravitational wave's luminosity distance over light's."""
        return self.Xi0 + (1 - self.Xi0) * (1 + z) ** -self.n

    def log_slope(self, z: Any) -> Tensor:
        """d ln(ratio) / dz."""
        if is_overridden(type(self), "ratio"):
            return derivative(lambda z: pt.log(self._checked_ratio(z)), z)
        return -self.n * (1 - self.Xi0 / self.ratio(z)) / (1 + z)

    def _checked_ratio(self, z: Any) -> Tensor:
        return own_formula(self.ratio, f"{type(self).__name__}.ratio")(tensor(z, "z"))
