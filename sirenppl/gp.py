"""A stationary Gaussian process on an interval, in the Hilbert-space approximation.

PyMC's own HSGP takes the square root of a spectrum that can underflow, which gives NaN gradients,
and it fixes its domain at the first call. This one works with the spectrum's logarithm, on a
domain that is fixed when it is declared.
"""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from sirenppl.numerics.parameters import Parameter, Tensor, active_model, fixed_value, parameter
from sirenppl.numerics.tables import clip, interpolate
from sirenppl.numerics.threads import one_at_a_time

# Smoothness nu, and basis functions needed per length scale in the half-width of the basis's box
# (Riutort-Mayol et al. 2023, arXiv:2004.11408).
_KERNELS = {"matern52": (2.5, 2.65), "matern32": (1.5, 3.42), "expquad": (math.inf, 1.75)}
_BOX_OVER_DOMAIN = 1.5
_UNRESOLVED_PRIOR_SHARE = 0.0025
_TAIL = 0.05
_NODES_PER_BASIS_FUNCTION = 6
MAX_BASIS = 1000


class GaussianProcess:
    """A zero-mean process on `domain` that registers its variables under `name`.

    Without a `length_scale` or an `amplitude`, it takes the penalised-complexity priors of
    Fuglstad et al. 2019 (arXiv:1503.00256), with 5% of the probability below `short` and 5% above
    `large`. Either may be a number, a model's variable, or a `.dist()` to register.
    """

    _columns = 1

    def __init__(
        self,
        name: str,
        domain: tuple[float, float],
        kernel: str,
        length_scale: Parameter,
        amplitude: Parameter,
        basis: int | None,
        *,
        short: float,
        large: float,
    ) -> None:
        model = active_model(f"HSGP({name!r})")
        if kernel not in _KERNELS:
            raise ValueError(f"kernel must be one of {list(_KERNELS)}, got {kernel!r}.")
        self.name, self.domain = name, domain
        smoothness, per_length_scale = _KERNELS[kernel]
        half_box = _BOX_OVER_DOMAIN * (domain[1] - domain[0]) / 2

        shortest = None
        if length_scale is None:
            # The Frechet prior: one over the root of the length scale is exponential.
            rate = -math.log(_TAIL) * math.sqrt(short)
            length_scale = pm.Exponential(f"{name}_roughness", rate) ** -2
            shortest = (rate / math.log(_UNRESOLVED_PRIOR_SHARE)) ** 2
        elif basis is None:
            shortest = _shortest_likely(length_scale, name)
        self.length_scale = hyperparameter(f"{name}_length_scale", length_scale, positive=True)
        self.fixed_length_scale = fixed_value(self.length_scale)
        if amplitude is None:
            amplitude = pm.Exponential.dist(-math.log(_TAIL) / large)
        self.amplitude = hyperparameter(f"{name}_amplitude", amplitude, positive=True)

        if basis is None and shortest is not None:
            basis = max(math.ceil(per_length_scale * half_box / shortest), 8)
        if basis is None or not 1 <= basis <= MAX_BASIS:
            raise ValueError(
                f"HSGP({name!r}) would have {basis} basis functions; it takes 1 to {MAX_BASIS}. "
                "Give `basis`, or a prior that keeps the length scale away from zero."
            )
        self.basis = basis * self._columns
        self.shortest_resolved = per_length_scale * half_box / basis

        model.add_coord(f"{name}_basis", np.arange(1, self.basis + 1))
        coefficients = pm.Normal(f"{name}_coefficients", dims=f"{name}_basis")
        self.coefficients_name, self._smoothness = coefficients.name, smoothness
        self._frequencies = np.pi * np.arange(1, basis + 1) / (2 * half_box)
        nodes, self._step = np.linspace(
            *domain, max(_NODES_PER_BASIS_FUNCTION * basis, 256), retstep=True
        )
        phases = np.outer(nodes - np.mean(domain) + half_box, self._frequencies)
        weights = pt.exp(self.log_scales(model)) * coefficients
        weights = weights if self._columns == 1 else weights.reshape((basis, self._columns))
        self._values = pt.dot(np.sin(phases) / math.sqrt(half_box), weights)

    def log_scales(self, model: pm.Model) -> Tensor:
        """ln of each coefficient's factor, in the model or in a transformed copy of it."""
        length_scale, amplitude = (
            model.named_vars.get(value.name, value) for value in (self.length_scale, self.amplitude)
        )
        log_power = _log_spectrum(self._frequencies, length_scale, self._smoothness)
        return pt.log(amplitude) + log_power / 2

    def __call__(self, x: Tensor) -> Tensor:
        """The process at `x`. Callers give it no weight outside the domain."""
        return interpolate(self._values, (clip(x, *self.domain) - self.domain[0]) / self._step)


class EvolvingProcess(GaussianProcess):
    """The process times a Matern-5/2 one in a second coordinate t, from 0 to `span`.

    The basis in t is cosines, whose first is constant, so a long `evolution_scale` gives a process
    that does not evolve. It is evaluated at `ROWS` even steps in t.
    """

    ROWS = 13
    _columns = 4

    def __init__(
        self, name: str, span: float, evolution_scale: Parameter, *args: Any, **options: Any
    ) -> None:
        if evolution_scale is None:
            evolution_scale = pm.LogNormal.dist(math.log(2 * span), 0.7)
        self._evolution_scale = hyperparameter(
            f"{name}_evolution_scale", evolution_scale, positive=True
        )
        self._rates = np.pi * np.arange(self._columns) / (_BOX_OVER_DOMAIN * span)
        times = np.linspace(0, span, self.ROWS) + (_BOX_OVER_DOMAIN - 1) * span / 2
        self._cosines = np.cos(np.outer(times, self._rates)) * np.where(
            self._rates, math.sqrt(2), 1
        )
        super().__init__(name, *args, **options)

    def log_scales(self, model: pm.Model) -> Tensor:
        scale = model.named_vars.get(self._evolution_scale.name, self._evolution_scale)
        log_power = _log_spectrum(self._rates, scale, 2.5)
        log_power -= pt.log(pt.sum(pt.exp(log_power)))
        return (super().log_scales(model)[:, None] + log_power / 2).ravel()

    def __call__(self, x: Tensor) -> Tensor:
        """The process at each row of t, along a new first axis, and at `x`."""
        position = (clip(x, *self.domain) - self.domain[0]) / self._step
        columns = pt.stack(
            [interpolate(self._values[:, k], position) for k in range(self._columns)], axis=-1
        )
        return pt.moveaxis(columns @ self._cosines.T, -1, 0)


def hyperparameter(name: str, value: Parameter, positive: bool = False) -> Tensor:
    """A scalar that, unless it is fixed, has a name in the model."""
    model = active_model(name)
    value = parameter(value, name, positive=positive)
    if fixed_value(value) is not None or value in model.named_vars.values():
        return value
    if value.owner is not None and isinstance(value.owner.op, pm.logprob.abstract.MeasurableOp):
        return model.register_rv(value, name)
    return pm.Deterministic(name, value)


@one_at_a_time
def _shortest_likely(length_scale: Parameter, name: str) -> float:
    prior = parameter(length_scale, f"{name}_length_scale", positive=True)
    try:
        draws = pm.draw(prior, 4000, random_seed=0, mode="FAST_COMPILE")
    except NotImplementedError as error:
        raise ValueError(f"HSGP({name!r}) needs `basis` with an improper prior.") from error
    if draws.min() <= 0:
        raise ValueError(f"The prior on {name}_length_scale must allow positive values only.")
    return float(np.quantile(draws, _UNRESOLVED_PRIOR_SHARE))


def _log_spectrum(frequency: Any, length_scale: Tensor, nu: float) -> Tensor:
    """ln of the power spectral density of a unit-variance kernel in one dimension."""
    scaled = (frequency * length_scale) ** 2
    if math.isinf(nu):
        return math.log(2 * math.pi) / 2 + pt.log(length_scale) - scaled / 2
    constant = math.log(2 * math.pi / nu) / 2 + math.lgamma(nu + 0.5) - math.lgamma(nu)
    return constant + pt.log(length_scale) - (nu + 0.5) * pt.log1p(scaled / (2 * nu))
