"""The merger rate per comoving volume and source-frame time, relative to z = 0."""

import math
from collections.abc import Callable
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from sirenppl.gp import GaussianProcess, hyperparameter
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import Parameter, Tensor, own_formula, parameter, tensor

__all__ = ["HSGP", "Custom", "MadauDickinson", "PowerLaw"]


class RateModel(Declared):
    """A function of redshift, scaled to 1 at z = 0, and zero beyond `z_max`."""

    process: GaussianProcess | None = None
    _route = "Give your function of redshift to sp.rate.Custom."

    def __init__(self, shape: Callable[[Tensor], Tensor], z_max: float = math.inf) -> None:
        self._shape, self.z_max = shape, z_max

    def __call__(self, z: Any) -> Tensor:
        z = tensor(z, "z")
        return self.unbounded(z) * (z <= self.z_max)

    def unbounded(self, z: Tensor) -> Tensor:
        """The rate without the cut at `z_max`."""
        return self._shape(z) / self._shape(tensor(0.0, "z")) * pt.ones_like(z)


class PowerLaw(RateModel):
    """`(1 + z)**gamma`. With `gamma = 1` it cancels the time dilation."""

    def __init__(self, gamma: Parameter) -> None:
        gamma = parameter(gamma, "gamma")
        super().__init__(lambda z: pt.exp(gamma * pt.log1p(z)))


class MadauDickinson(RateModel):
    """Rises as `(1 + z)**gamma`, turns near `z_peak`, and falls as `(1 + z)**-kappa`.

    Star formation has gamma = 2.7, kappa = 2.9 and z_peak = 1.9. The `kappa` of the LVK's
    population papers is our `gamma + kappa`.
    """

    def __init__(self, gamma: Parameter, kappa: Parameter, z_peak: Parameter) -> None:
        gamma, kappa = parameter(gamma, "gamma"), parameter(kappa, "kappa")
        log_peak = pt.log1p(parameter(z_peak, "z_peak", within=(0, math.inf)))

        def shape(z: Tensor) -> Tensor:
            x = pt.log1p(z)
            return pt.exp(gamma * x) * pt.sigmoid((gamma + kappa) * (log_peak - x))

        super().__init__(shape)


class Custom(RateModel):
    """Your own `rate(z)`, in any normalisation. It must be positive at z = 0.

    Write it with `pytensor.tensor` or `pm.math`. It may use any of the model's variables.
    """

    def __init__(self, rate: Callable[[Tensor], Tensor]) -> None:
        super().__init__(own_formula(rate, "rate.Custom's rate"))


class HSGP(RateModel):
    """`ln rate = slope * x + GP(x)` in `x = ln(1 + z)`, with no mergers beyond `z_max`.

    The options are those of `mass.HSGP`. By default the length scale has a 5% chance to be below
    0.45, the amplitude 5% to be above 2, and the slope is Normal(2, 3).
    """

    def __init__(
        self,
        name: str,
        z_max: float,
        *,
        kernel: str = "matern52",
        length_scale: Parameter = None,
        amplitude: Parameter = None,
        slope: Parameter = None,
        basis: int | None = None,
    ) -> None:
        if not 0 < z_max < math.inf:
            raise ValueError(f"z_max must be a positive number, got {z_max}.")
        domain = (0.0, math.log1p(z_max))
        self.process = process = GaussianProcess(
            name, domain, kernel, length_scale, amplitude, basis, short=0.45, large=2.0
        )
        slope = hyperparameter(f"{name}_slope", pm.Normal.dist(2, 3) if slope is None else slope)
        super().__init__(lambda z: pt.exp(slope * pt.log1p(z) + process(pt.log1p(z))), z_max)
