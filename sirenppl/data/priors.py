"""Distance priors that posterior samples and sky maps were made with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.columns import Array

type PriorChoice = str | Callable[[Array], Array]

_POWERS = {"euclidean": 2.0, "uniform": 0.0, "log_uniform": -1.0}
_COSMOLOGICAL = ("comoving_volume", "source_frame")
PRIOR_NAMES = (*_POWERS, *_COSMOLOGICAL)
_Z = np.geomspace(1e-6, 1000, 1000)


class FixedCosmology(NamedTuple):
    """Arguments of astropy's `LambdaCDM`; it is flat without `Ode0`."""

    H0: float
    Om0: float
    Ode0: float | None = None
    Tcmb0: float = 0.0
    Neff: float = 3.046
    m_nu: tuple[float, ...] = (0.0,)


# One name is part of another, so only whole names are compared.
COSMOLOGIES = {
    "Planck15_LAL": FixedCosmology(67.9, 0.3065),
    "Planck15": FixedCosmology(67.74, 0.3075, None, 2.7255, 3.046, (0, 0, 0.06)),
    "Planck18": FixedCosmology(67.66, 0.30966, None, 2.7255, 3.046, (0, 0, 0.06)),
}
PLANCK15_LAL = COSMOLOGIES["Planck15_LAL"]


@dataclass(frozen=True)
class DistancePrior:
    """A density in luminosity distance. Cosmological ones tend to its square nearby."""

    kind: str
    """"power", "comoving_volume" or "source_frame"."""
    power: float = 2.0
    cosmology: FixedCosmology = PLANCK15_LAL

    def __call__(self, distance: Array) -> Array:
        if self.kind == "power":
            return distance**self.power
        log_distance, log_z, _, log_dilution = _curves(self.cosmology)
        at = np.log(distance)
        dilation = 1 + np.exp(np.interp(at, log_distance, log_z)) * (self.kind == "source_frame")
        return distance**2 * np.exp(np.interp(at, log_distance, log_dilution)) / dilation

    def __str__(self) -> str:
        if self.kind == "power":
            names = [name for name, power in _POWERS.items() if power == self.power]
            return names[0] if names else f"distance**{self.power:g}"
        names = [name for name, known in COSMOLOGIES.items() if known == self.cosmology]
        numbers = f"H0 = {self.cosmology.H0:g}, Om0 = {self.cosmology.Om0:g}"
        return f"{self.kind} in {names[0] if names else numbers}"


def chosen_prior(choice: Any) -> Callable[[Array], Array]:
    """From a function, or a name such as "euclidean" or "source_frame:Planck15"."""
    if callable(choice):
        return choice
    name, _, cosmology = str(choice).partition(":")
    if name in _POWERS and not cosmology:
        return DistancePrior("power", _POWERS[name])
    if name in _COSMOLOGICAL:
        return DistancePrior(name, cosmology=named_cosmology(cosmology or "Planck15_LAL"))
    raise ValueError(f"prior must be a function of distance or in {PRIOR_NAMES}, got {choice!r}.")


def prior_density(prior: Callable[[Array], Array], distance: Array) -> Array:
    values = np.broadcast_to(np.asarray(prior(distance), float), distance.shape)
    if not (values > 0).all():
        raise ValueError("the distance prior must be positive at every distance.")
    return values


def named_cosmology(name: str) -> FixedCosmology:
    for known, cosmology in COSMOLOGIES.items():
        if known.lower() == name.lower():
            return cosmology
    raise ValueError(f"the cosmology {name[:80]!r} is unknown. Known: {list(COSMOLOGIES)}.")


def distance_and_slope(z: Array, cosmology: FixedCosmology = PLANCK15_LAL) -> tuple[Array, Array]:
    """The luminosity distance in Mpc, and its derivative in redshift."""
    log_distance, log_z, log_slope, _ = _curves(cosmology)
    at = np.log(z)
    return z * np.exp(np.interp(at, log_z, log_distance - log_z)), np.exp(
        np.interp(at, log_z, log_slope)
    )


@cache
def _curves(fixed: FixedCosmology) -> tuple[Array, Array, Array, Array]:
    """The logarithms of distance D, z, dD/dz, and (dVc/dD) / D**2 per steradian."""
    from astropy import cosmology, units  # Slow to import.
    from scipy.interpolate import CubicSpline

    masses = np.resize(fixed.m_nu, int(fixed.Neff)) * units.eV
    options = {"Tcmb0": fixed.Tcmb0, "Neff": fixed.Neff, "m_nu": masses}
    if fixed.Ode0 is None:
        model = cosmology.FlatLambdaCDM(fixed.H0, fixed.Om0, **options)
    else:
        model = cosmology.LambdaCDM(fixed.H0, fixed.Om0, fixed.Ode0, **options)
    coarse, log_z = np.log(_Z), np.log(np.geomspace(_Z[0], _Z[-1], 20_000))
    distance = CubicSpline(coarse, np.log(model.luminosity_distance(_Z).value))
    log_distance, z = distance(log_z), np.exp(log_z)
    log_slope = np.log(distance(log_z, 1)) + log_distance - log_z
    log_shell = np.log(model.hubble_distance.value * model.inv_efunc(z) / (1 + z) ** 2)
    return log_distance, log_z, log_slope, log_shell - log_slope
