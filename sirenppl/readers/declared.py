"""The priors that bilby declares, in its JSON or as printed. Both are read as text."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.data.priors import COSMOLOGIES, DistancePrior, FixedCosmology, named_cosmology

MAX_LENGTH = 5000
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FIXED_POWERS = {"Uniform": 0.0, "LogUniform": -1.0}
_COSMOLOGICAL = {"UniformSourceFrame": "source_frame", "UniformComovingVolume": "comoving_volume"}
# The powers of the chirp mass, and of what makes the ratio's prior flat in the components.
_CHIRP_POWERS = {"Uniform": 0, "UniformInComponentsChirpMass": 1}
_RATIO_POWERS = {"Uniform": 0, "UniformInComponentsMassRatio": 1}
_REFERENCE_SPINS = {"a": "Uniform", "chi": "AlignedSpin", "tilt": "Sine", "cos_tilt": "Uniform"}
_COSMOLOGY_RANGES = {
    "H0": (1, 1000),
    "Om0": (0, 1),
    "Ode0": (0, 1),
    "Tcmb0": (0, 5),
    "Neff": (1, 10),
}


class Declared(NamedTuple):
    """A prior's class, and its arguments in printed form."""

    kind: str
    arguments: str

    @classmethod
    def of(cls, entry: Any) -> "Declared":
        text = _printed(entry)
        found = re.fullmatch(r"\s*(?:\w+\.)*(\w+)\((.*)\)\s*", text[:MAX_LENGTH], re.DOTALL)
        if not found or len(text) > MAX_LENGTH:
            raise ValueError(f"the prior {text[:120]!r} cannot be read.")
        return cls(*found.groups())


class MassPrior(NamedTuple):
    """A density in the detector-frame component masses. By default it is flat."""

    chirp_power: int = 1
    ratio_power: int = 1

    def __call__(self, m1: Array, m2: Array) -> Array:
        q = m2 / m1
        chirp, flattening = m1 * q**0.6 / (1 + q) ** 0.2, (1 + q) ** 0.4 / q**1.2
        return chirp ** (self.chirp_power - 1) * flattening ** (self.ratio_power - 1)


def distance_prior(entry: Any) -> DistancePrior:
    kind, arguments = Declared.of(entry)
    if (unit := re.search(r"\bunit=['\"]?([A-Za-z]+)", arguments)) and unit[1] not in (
        "Mpc",
        "None",
        "Unit",
    ):
        raise ValueError(f"the distance prior is in {unit[1]}, not in Mpc.")
    if kind in _FIXED_POWERS:
        return DistancePrior("power", _FIXED_POWERS[kind])
    if kind == "PowerLaw":
        return DistancePrior("power", _value("alpha", arguments, (-10, 10)))
    if kind in _COSMOLOGICAL:
        return DistancePrior(_COSMOLOGICAL[kind], cosmology=_cosmology(arguments))
    raise ValueError(f"the distance prior {kind!r} is of an unknown kind.")


def mass_prior(priors: Mapping[str, Any]) -> MassPrior | None:
    """None if no mass has a prior."""
    kinds = {name: Declared.of(entry).kind for name, entry in priors.items() if "mass" in name}
    kinds = {name: kind for name, kind in kinds.items() if kind != "Constraint"}
    if not kinds:
        return None
    if kinds == {"mass_1": "Uniform", "mass_2": "Uniform"}:
        return MassPrior()
    chirp, ratio = kinds.get("chirp_mass"), kinds.get("mass_ratio")
    if len(kinds) == 2 and chirp in _CHIRP_POWERS and ratio in _RATIO_POWERS:
        return MassPrior(_CHIRP_POWERS[chirp], _RATIO_POWERS[ratio])
    raise ValueError(
        f"the mass priors {kinds} are of an unknown kind. Work out their density, and give the "
        "samples to sp.Events."
    )


def spin_limit(priors: Mapping[str, Any], k: str) -> float | None:
    """The largest spin of component `k`, or None if none is declared.

    A ValueError says how the prior differs from the reference, which is isotropic and uniform.
    """
    entries = {name: priors.get(f"{name}_{k}") for name in ("a", "chi", "tilt", "cos_tilt")}
    found = {name: Declared.of(entry) for name, entry in entries.items() if entry is not None}
    found = {name: prior for name, prior in found.items() if prior.kind != "Constraint"}
    for name, prior in found.items():
        if prior.kind != _REFERENCE_SPINS[name]:
            raise ValueError(f"the prior of {name}_{k} is {prior.kind}")
    if (size := found.get("a", found.get("chi"))) is None:
        return None
    return _value("maximum", size.arguments, (1e-6, 1))


def _cosmology(arguments: str) -> FixedCosmology:
    found = re.search(r"\bcosmology=\s*(['\"]?)([\w.]*)(\(?)(.*)", arguments, re.DOTALL)
    if not found and "cosmo" not in arguments.lower():
        return COSMOLOGIES["Planck15"]
    if not found:
        raise ValueError(f"the prior's cosmology cannot be read in {arguments[:200]!r}.")
    _, name, is_call, rest = found.groups()
    if not is_call:
        return COSMOLOGIES["Planck15"] if name == "None" else named_cosmology(name)
    if name.rpartition(".")[2] not in ("FlatLambdaCDM", "LambdaCDM") or re.search(
        r"\bw[0a]=", rest
    ):
        raise ValueError(f"the prior's cosmology, {name}, is not Lambda-CDM.")
    wanted = [key for key in _COSMOLOGY_RANGES if key in ("H0", "Om0") or f"{key}=" in rest]
    values: dict[str, Any] = {key: _value(key, rest, _COSMOLOGY_RANGES[key]) for key in wanted}
    if masses := re.search(r"\bm_nu=[^\[,]*\[([^\]]*)\]", rest):
        values["m_nu"] = tuple(map(float, re.findall(_NUMBER, masses[1]))) or (0.0,)
        if not all(0 <= mass < 10 for mass in values["m_nu"]):
            raise ValueError(f"the prior's neutrino masses are {values['m_nu']} eV.")
    if "Flat" in name or math.isclose(values["Om0"] + values.get("Ode0", np.nan), 1):
        values.pop("Ode0", None)
    if not values.get("Tcmb0"):
        values = {key: value for key, value in values.items() if key not in ("Neff", "m_nu")}
    return FixedCosmology(**values)


def _value(key: str, arguments: str, limits: tuple[float, float]) -> float:
    found = re.search(rf"\b{key}=(?:np\.\w+\(|<Quantity )?({_NUMBER})(?:[ ,)]|$)", arguments)
    if not found or not limits[0] <= float(found[1]) <= limits[1]:
        raise ValueError(
            f"the prior has no {key} between {limits[0]} and {limits[1]}: {arguments[:200]!r}."
        )
    return float(found[1])


def _printed(entry: Any) -> str:
    """What bilby would print for a value of its JSON."""
    if isinstance(entry, list):
        return f"[{' '.join(map(_printed, entry))}]"
    if not isinstance(entry, Mapping):
        return str(entry)
    if "__astropy_quantity__" in entry or "__array__" in entry:
        return _printed(entry.get("value", entry.get("content")))
    if "__cosmology__" in entry:
        if "H0" not in entry:
            return str(entry.get("name"))
        kind, fields = entry.get("__name__", "LambdaCDM"), entry
    elif isinstance(fields := entry.get("kwargs"), Mapping):  # type: ignore[assignment]
        kind = entry.get("__name__")
    else:
        return "?"
    return f"{kind}({', '.join(f'{key}={_printed(value)}' for key, value in fields.items())})"
