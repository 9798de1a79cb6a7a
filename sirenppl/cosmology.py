"""Expansion histories with astropy's names and meanings, without radiation.

Every method takes numbers, arrays or tensors and returns a differentiable tensor. Distances are
in Mpc and H in km/s/Mpc.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from sirenppl.data.calls import require_type
from sirenppl.data.galaxies import SPEED_OF_LIGHT
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.overrides import derivative, is_overridden
from sirenppl.numerics.parameters import (
    Parameter,
    Tensor,
    fixed_value,
    own_formula,
    parameter,
    tensor,
)
from sirenppl.numerics.tables import interpolate, locate
from sirenppl.propagation import Xi

_QUADRATURE_ORDER = 32
_LADDER_RUNGS = 512
_TINY = 1e-30
_LEAST_H0 = 2.0


class Shells(NamedTuple):
    """Space as a function of the wave's distance D."""

    z: Tensor
    volume: Tensor
    """(dVc / d ln D) / D**3, per steradian. It tends to 1 nearby."""


class DistanceLadder:
    """The wave's distance on a grid in ln z, which makes it cheap to invert.

    Attributes
    ----------
    z
        The rungs.
    log_distances
        ln(D / Mpc) at the rungs.
    log_volumes
        ln(dVc / dz) at the rungs, per steradian, in cubed Hubble distances.
    """

    def __init__(self, cosmology: "Cosmology", z_max: float, propagation: Xi | None) -> None:
        self._log_z, self._step = np.linspace(
            np.log(min(1e-4, z_max / 100)), np.log(z_max), _LADDER_RUNGS, retstep=True
        )
        self.z = z = np.exp(self._log_z)
        chi = pt.cumsum(cosmology._integrate(np.append(0, z[:-1]), z, order=2))
        distance, slope = cosmology._distance_and_slope(z, chi, propagation)
        rising = (slope > 0) & (distance > 0) & (cosmology._efunc_squared(z) > 0)
        self.is_valid = pt.all(rising)
        """Whether the distance is defined and rises all the way to `z_max`."""
        # Past a turning point the rungs go on rising, out of any distance's reach.
        usable = pt.eq(pt.cumsum(1.0 - rising), 0)
        distance, slope = pt.where(usable, distance, 1e30 * z), pt.where(usable, slope, 1.0)
        per_z = cosmology._transverse(chi) ** 2 / cosmology._safe_efunc(z)
        self._log_distance, self._log_volume = pt.log(distance), pt.log(per_z / slope / distance**2)
        self._log_scale = pt.log(cosmology.hubble_distance)
        self.log_distances, self.log_volumes = self._log_distance + self._log_scale, pt.log(per_z)

    def position(self, z: Any) -> Any:
        """The fractional rung."""
        log_z = pt.log(z) if isinstance(z, pt.TensorVariable) else np.log(z)
        return (log_z - self._log_z[0]) / self._step

    def at(self, values: Tensor, z: Any) -> Tensor:
        """`values` on the rungs, at redshifts that are fixed or a tensor."""
        position = self.position(z)
        if isinstance(position, pt.TensorVariable):
            return interpolate(values, position)
        cell = np.clip(np.floor(position).astype(int), 0, _LADDER_RUNGS - 2)
        return values[cell] + (position - cell) * (values[cell + 1] - values[cell])

    def log_distance(self, z: Any) -> Tensor:
        return self.at(self._log_distance, z) + self._log_scale

    def shells(self, log_distance: Tensor) -> Shells:
        """Space at the given ln(D / Mpc). Beyond `z_max` it keeps its last value."""
        position = locate(self._log_distance, log_distance - self._log_scale)
        position = pt.minimum(position, _LADDER_RUNGS - 1.0)
        z = pt.exp(self._log_z[0] + self._step * position)
        return Shells(z, pt.exp(interpolate(self._log_volume, position)))


class Cosmology(Declared):
    """What the five models share. `Ode0=None` is flat space, and `w0=None` is Lambda.

    For another expansion history, override `efunc` in a subclass of any of them. Every distance
    and volume, the likelihoods and the simulators then follow it.

    Examples
    --------
    >>> class Coasting(FlatLambdaCDM):
    ...     def efunc(self, z):
    ...         return 1 + z
    >>> round(float(Coasting(70, 0.3).comoving_distance(1.0).eval()), 1)
    2968.6
    """

    _overridable = ("efunc",)
    _route = (
        "Override efunc(z) in a subclass, from which every distance and volume follows. For the "
        "gravitational wave's distance alone, override ratio(z) of sp.propagation.Xi."
    )

    def __init__(
        self,
        H0: Parameter,
        Om0: Parameter,
        Ode0: Parameter = None,
        w0: Parameter = None,
        wa: Parameter = 0.0,
        propagation: Xi | None = None,
    ) -> None:
        self.H0 = parameter(H0, "H0", "km / (s Mpc)", positive=True)
        self.Om0 = parameter(Om0, "Om0", within=(0, np.inf))
        if (fixed_value(self.H0) or np.inf) < _LEAST_H0:
            raise ValueError(f"H0 is {H0}, but it is in km/s/Mpc, and comes before Om0.")
        self.Ode0 = 1 - self.Om0 if Ode0 is None else parameter(Ode0, "Ode0")
        self.Ok0 = pt.constant(0.0) if Ode0 is None else 1 - self.Om0 - self.Ode0
        self.w0 = parameter(-1.0 if w0 is None else w0, "w0")
        self.wa = parameter(wa, "wa")
        if propagation is not None:
            require_type("propagation", propagation, Xi)
        self.propagation = propagation
        self.hubble_distance = SPEED_OF_LIGHT / self.H0
        self._is_flat, self.is_lambda = Ode0 is None, w0 is None

    @property
    def parameters(self) -> list[Tensor]:
        """Everything that the wave's distance depends on."""
        z = pt.ones(1)
        modified = [self.propagation._checked_ratio(z)] if self.propagation else []
        return [self.H0, self.Om0, self.Ode0, self.w0, self.wa, self._efunc_squared(z), *modified]

    def efunc(self, z: Any) -> Tensor:
        """H(z) / H0."""
        return pt.sqrt(self._friedmann(tensor(z, "z")))

    def H(self, z: Any) -> Tensor:
        """The expansion rate."""
        return self.H0 * self._efunc(z)

    def w(self, z: Any) -> Tensor:
        """Dark energy's equation of state. With your own `efunc`, it is of all but matter."""
        z = tensor(z, "z")
        if is_overridden(type(self), "efunc"):
            return (1 + z) * derivative(self._dark_energy, z) / (3 * self._dark_energy(z)) - 1
        return self.w0 + self.wa * z / (1 + z)

    def comoving_distance(self, z: Any) -> Tensor:
        """The comoving distance along the line of sight."""
        return self.hubble_distance * self._chi(tensor(z, "z"))

    def luminosity_distance(self, z: Any) -> Tensor:
        """Light's luminosity distance."""
        return self._distance(tensor(z, "z"), None)[0]

    def gw_distance(self, z: Any) -> Tensor:
        """The luminosity distance of gravitational waves, which includes the propagation."""
        return self._distance(tensor(z, "z"), self.propagation)[0]

    def differential_comoving_volume(self, z: Any) -> Tensor:
        """dVc / dz in Mpc^3 per steradian."""
        z = tensor(z, "z")
        return self.hubble_distance**3 * self._transverse(self._chi(z)) ** 2 / self._efunc(z)

    def redshift(self, distance: Any) -> Tensor:
        """The inverse of `luminosity_distance` up to z = 10,000; NaN where there is none."""
        return self._invert(distance, None)

    def gw_redshift(self, distance: Any) -> Tensor:
        """The inverse of `gw_distance`."""
        return self._invert(distance, self.propagation)

    def ladder(self, z_max: float) -> DistanceLadder:
        """The table through which likelihoods see this cosmology."""
        return DistanceLadder(self, z_max, self.propagation)

    def _efunc(self, z: Any) -> Tensor:
        """`efunc`, for which a user's override may assume a tensor, and may return a number."""
        z = tensor(z, "z")
        if not is_overridden(type(self), "efunc"):
            return self.efunc(z)
        return own_formula(self.efunc, f"{type(self).__name__}.efunc")(z) * pt.ones_like(z)

    def _efunc_squared(self, z: Any) -> Tensor:
        """It is never NaN, and is not positive where the expansion rate is undefined."""
        if not is_overridden(type(self), "efunc"):
            return self._friedmann(z)
        efunc = self._efunc(z)
        return pt.where(efunc > 0, efunc**2, 0.0)

    def _dark_energy(self, z: Tensor) -> Tensor:
        """Its density, over today's critical density."""
        return self._efunc_squared(z) - self.Om0 * (1 + z) ** 3 - self.Ok0 * (1 + z) ** 2

    def _friedmann(self, z: Any) -> Tensor:
        dark_energy = self.Ode0
        if not self.is_lambda:
            exponent = (1 + self.w0 + self.wa) * pt.log1p(z) - self.wa * z / (1 + z)
            dark_energy = dark_energy * pt.exp(3 * exponent)
        return self.Om0 * (1 + z) ** 3 + self.Ok0 * (1 + z) ** 2 + dark_energy

    def _safe_efunc(self, z: Any) -> Tensor:
        return pt.sqrt(pt.maximum(self._efunc_squared(z), _TINY))

    def _integrate(self, lower: Any, upper: Any, order: int, safe: bool = True) -> Tensor:
        """The integral of dz / E, by Gauss-Legendre quadrature in ln(1 + z)."""
        nodes, weights = np.polynomial.legendre.leggauss(order)
        start, span = pt.log1p(lower), pt.log1p(upper) - pt.log1p(lower)
        z = pt.expm1(start[..., None] + span[..., None] * (nodes + 1) / 2)
        efunc = self._safe_efunc(z) if safe else self._efunc(z)
        return span * pt.sum(weights / 2 * (1 + z) / efunc, axis=-1)

    def _chi(self, z: Tensor) -> Tensor:
        """The comoving distance in Hubble distances."""
        return self._integrate(pt.zeros_like(z), z, _QUADRATURE_ORDER, safe=False)

    def _transverse(self, chi: Tensor) -> Tensor:
        return chi if self._is_flat else chi * _sinhc(self.Ok0 * chi**2)

    def _distance_and_slope(
        self, z: Any, chi: Tensor, propagation: Xi | None
    ) -> tuple[Tensor, Tensor]:
        """The luminosity distance in Hubble distances, and its derivative in z."""
        transverse = self._transverse(chi)
        bend = self.Ok0 * chi**2
        cosh = 1.0 if self._is_flat else 1 + bend / 2 * _sinhc(bend / 4) ** 2
        distance, slope = (1 + z) * transverse, transverse + (1 + z) * cosh / self._safe_efunc(z)
        if propagation is None:
            return distance, slope
        ratio = propagation._checked_ratio(z)
        return ratio * distance, ratio * (slope + distance * propagation.log_slope(z))

    def _distance(self, z: Tensor, propagation: Xi | None) -> tuple[Tensor, Tensor]:
        distance, slope = self._distance_and_slope(z, self._chi(z), propagation)
        return self.hubble_distance * distance, self.hubble_distance * slope

    def _invert(self, distance: Any, propagation: Xi | None) -> Tensor:
        """One Newton step from the ladder's value, which also gives the exact gradient."""
        distance = tensor(distance, "distance", "Mpc")
        log_distance = pt.log(pt.maximum(distance, _TINY)).ravel()
        guess = DistanceLadder(self, 1e4, propagation).shells(log_distance).z
        guess = disconnected_grad(guess.reshape(distance.shape))
        reached, slope = self._distance(guess, propagation)
        miss = reached - distance
        found = pt.abs(miss) <= 1e-2 * distance + 1e-12
        return pt.where(found, guess - miss / disconnected_grad(slope), np.nan)


class FlatLambdaCDM(Cosmology):
    """Flat space with a cosmological constant.

    Examples
    --------
    >>> round(float(FlatLambdaCDM(67.9, 0.3065).luminosity_distance(1.0).eval()), 2)
    6785.94
    """

    def __init__(self, H0: Parameter, Om0: Parameter, *, propagation: Xi | None = None) -> None:
        super().__init__(H0, Om0, propagation=propagation)


class LambdaCDM(Cosmology):
    """Curved space with a cosmological constant."""

    def __init__(
        self, H0: Parameter, Om0: Parameter, Ode0: Parameter, *, propagation: Xi | None = None
    ) -> None:
        super().__init__(H0, Om0, Ode0, propagation=propagation)


class FlatwCDM(Cosmology):
    """Flat space, and dark energy with a constant equation of state `w0`."""

    def __init__(
        self, H0: Parameter, Om0: Parameter, w0: Parameter, *, propagation: Xi | None = None
    ) -> None:
        super().__init__(H0, Om0, w0=w0, propagation=propagation)


class Flatw0waCDM(Cosmology):
    """Flat space, and dark energy with `w = w0 + wa * z / (1 + z)`."""

    def __init__(
        self,
        H0: Parameter,
        Om0: Parameter,
        w0: Parameter,
        wa: Parameter,
        *,
        propagation: Xi | None = None,
    ) -> None:
        super().__init__(H0, Om0, w0=w0, wa=wa, propagation=propagation)


class w0waCDM(Cosmology):
    """Curved space, and dark energy with `w = w0 + wa * z / (1 + z)`."""

    def __init__(
        self,
        H0: Parameter,
        Om0: Parameter,
        Ode0: Parameter,
        w0: Parameter,
        wa: Parameter,
        *,
        propagation: Xi | None = None,
    ) -> None:
        super().__init__(H0, Om0, Ode0, w0, wa, propagation)


def _sinhc(y: Tensor) -> Tensor:
    """sinh(sqrt y) / sqrt y, continued to negative y, with a finite gradient at 0."""
    small = pt.abs(y) < 1e-4
    root = pt.sqrt(pt.abs(pt.where(small, 1.0, y)))
    curved = pt.where(y > 0, pt.sinh(pt.where(y > 0, root, 0.0)), pt.sin(root)) / root
    return pt.where(small, 1 + y / 6 + y**2 / 120, curved)
