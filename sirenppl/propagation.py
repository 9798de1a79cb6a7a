"""Modified propagation: gravitational waves that fade differently from light."""

from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import Parameter, Tensor, parameter

__all__ = ["Xi"]


class Xi(Declared):
    """The wave's distance over light's is `Xi0 + (1 - Xi0) / (1 + z)**n`.

    General relativity has `Xi0 = 1`.
    """

    def __init__(self, Xi0: Parameter, n: Parameter) -> None:
        self.Xi0 = parameter(Xi0, "Xi0", positive=True)
        self.n = parameter(n, "n")

    def ratio(self, z: Tensor) -> Tensor:
        return self.Xi0 + (1 - self.Xi0) * (1 + z) ** -self.n

    def log_slope(self, z: Tensor) -> Tensor:
        """d ln(ratio) / dz."""
        return -self.n * (1 - self.Xi0 / self.ratio(z)) / (1 + z)
