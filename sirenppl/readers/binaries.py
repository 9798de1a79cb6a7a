"""Masses, distances, spins and weights, from whichever columns give them.

Where a table gives a quantity twice, the two accounts must agree.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sirenppl.data.columns import Array, Columns, require
from sirenppl.data.spins import effective_spin
from sirenppl.data.statistics import STATISTICS
from sirenppl.readers.roles import require_agreement

_SIZES = ("mass_1", "mass_2", "chirp_mass", "total_mass", "mass_ratio", "luminosity_distance")
# Room for tables that were printed with few digits.
_RELATIVE = 0.01
_ABSOLUTE_MASS = 0.06
_ABSOLUTE_RATIO = 0.006
_ABSOLUTE_SPIN = 0.02
# Lighter samples add nothing to any sum, and a prior over their weight may overflow.
_LEAST_WEIGHT = 1e-30


def masses_and_distance(found: Columns, table: Mapping[str, Any], present: list[str]) -> Columns:
    """In the detector frame, with any direction. The masses are in the file's own order."""
    if "logdistance" in found:
        distance = np.exp(found["logdistance"])
        found = {"luminosity_distance": distance} | found
        accounts = {"the distance": found["luminosity_distance"], "its logarithm": distance}
        require_agreement(table, accounts, rtol=_RELATIVE)
    for name in _SIZES:
        if name in found:
            require(np.isfinite(found[name]), found[name], f"{name!r} is missing, NaN or infinite")
            require(found[name] > 0, found[name], f"{name!r} is zero or negative")
    if "prior" not in found:
        found = _component_masses(found) | found
    needed = ["mass_1", "luminosity_distance"] + ["mass_2"] * ("prior" not in found)
    for name in needed:
        if name not in found:
            frame = " Source-frame masses cannot be used." if name != "luminosity_distance" else ""
            raise ValueError(
                f"column {name!r} is missing.{frame} Present: {present}. To name it, give columns=."
            )
    if "mass_2" in found:
        _require_same_masses(found, table)
    elif {"mass_ratio", "chirp_mass", "total_mass", "mass_2_source"} & found.keys():
        raise ValueError(
            "it has a 'prior' and a second mass, but no 'mass_2'. The prior must be a density in "
            "the detector-frame 'mass_1' and 'mass_2'."
        )
    _require_detector_frame(found, table)
    kept = ("mass_1", "mass_2", "luminosity_distance", "ra", "dec")
    return {name: found[name] for name in kept if name in found}


def _component_masses(found: Columns) -> Columns:
    if {"mass_1", "mass_2"} <= found.keys() or (q := found.get("mass_ratio")) is None:
        return {}
    # A run that does not order its masses has ratios on both sides of 1.
    is_inverted = q.min() >= 1 and q.max() > 1
    q = 1 / q if is_inverted else q
    if "chirp_mass" in found:
        m1 = found["chirp_mass"] * (1 + q) ** 0.2 / q**0.6
    elif "total_mass" in found:
        m1 = found["total_mass"] / (1 + q)
    elif "mass_1" not in found:
        return {}
    elif is_inverted:
        raise ValueError(
            "every mass ratio is above 1, so it may be m1 / m2 or m2 / m1. Give 'mass_2' too."
        )
    else:
        m1 = found["mass_1"]
    m2 = q * m1
    stated = found.get("mass_1", m1)
    is_swapped = np.abs(stated - m2).sum() < np.abs(stated - m1).sum()
    return {"mass_1": m2, "mass_2": m1} if is_swapped else {"mass_1": m1, "mass_2": m2}


def _require_same_masses(found: Columns, table: Mapping[str, Any]) -> None:
    m1 = found["mass_1"]
    m2 = found["mass_2"]
    derived = {"chirp_mass": (m1 * m2) ** 0.6 / (m1 + m2) ** 0.2, "total_mass": m1 + m2}
    for name, values in derived.items():
        if name in found:
            accounts = {repr(name): found[name], "the component masses": values}
            require_agreement(table, accounts, rtol=_RELATIVE, atol=_ABSOLUTE_MASS)
    if (q := found.get("mass_ratio")) is not None:
        ratio = np.minimum(m2 / m1, m1 / m2)
        accounts = {"'mass_ratio'": np.minimum(q, 1 / q), "the component masses": ratio}
        slack = _ABSOLUTE_RATIO + _ABSOLUTE_MASS / np.maximum(m1, m2)
        require_agreement(table, accounts, rtol=_RELATIVE, atol=slack)


def _require_detector_frame(found: Columns, table: Mapping[str, Any]) -> None:
    for name in ("mass_1", "mass_2"):
        if name not in found or (source := found.get(f"{name}_source")) is None:
            continue
        if np.array_equal(found[name], source):
            raise ValueError(
                "its masses equal its source-frame masses; detector-frame ones are needed."
            )
        if "redshift" in found:
            redshifted = source * (1 + found["redshift"])
            accounts = {repr(name): found[name], f"'{name}_source' x (1 + 'redshift')": redshifted}
            require_agreement(table, accounts, rtol=_RELATIVE, atol=2 * _ABSOLUTE_MASS)


def spins_of(found: Columns, masses: Columns) -> Columns:
    """Magnitudes and cosines of tilts; or only `chi_eff`, for spins that are aligned."""
    spins: Columns = {}
    for k in "12":
        for name, accounts in _spin_accounts(found, k).items():
            for label, values in accounts.items():
                first = spins.setdefault(name, values)
                if np.median(np.abs(values - first)) > _ABSOLUTE_SPIN:
                    raise ValueError(f"{next(iter(accounts))} and {label} contradict each other.")
    if "chi_eff" in found:
        spins["chi_eff"] = found["chi_eff"]
    cosines = [spins[name] for name in ("cos_tilt_1", "cos_tilt_2") if name in spins]
    is_signed = any((spins[name] < 0).any() for name in ("a_1", "a_2") if name in spins)
    if not is_signed and not any(len(c) > 2 and np.allclose(np.abs(c), 1) for c in cosines):
        return spins
    # The reference is isotropic, and of aligned spins it describes only the projection.
    if "chi_eff" not in spins and {"a_1", "a_2"} <= spins.keys() and "mass_2" in masses:
        aligned = dict.fromkeys(("cos_tilt_1", "cos_tilt_2"), np.ones(1))
        spins["chi_eff"] = effective_spin(masses | aligned | spins)
    return {name: values for name, values in spins.items() if name == "chi_eff"}


def _spin_accounts(found: Columns, k: str) -> dict[str, Columns]:
    """One component's magnitude and cosine, by each column that gives them."""
    size = f"a_{k}"
    cosine = f"cos_tilt_{k}"
    accounts = {name: {repr(name): found[name]} if name in found else {} for name in (size, cosine)}
    if f"tilt_{k}" in found:
        accounts[cosine][f"'tilt_{k}'"] = np.cos(found[f"tilt_{k}"])
    vector = [found[name] for axis in "xyz" if (name := f"spin_{k}{axis}") in found]
    if len(vector) == 3 and not (found.get(size, np.ones(1)) < 0).any():
        length = np.linalg.norm(vector, axis=0)
        accounts[size]["the Cartesian spins"] = length
        # A spin of zero has no direction.
        if length.any():
            accounts[cosine]["the Cartesian spins"] = vector[2] / length.clip(1e-300)
    return accounts


def in_order(table: Columns) -> Columns:
    """With the heavier component first in each row, as some runs do not order them."""
    is_swapped = table["mass_2"] > table["mass_1"]
    if not is_swapped.any():
        return table
    ordered = dict(table)
    for stem in ("mass", "a", "cos_tilt"):
        first = ordered.pop(f"{stem}_1", None)
        second = ordered.pop(f"{stem}_2", None)
        if first is not None and second is not None:
            ordered[f"{stem}_1"] = np.where(is_swapped, second, first)
            ordered[f"{stem}_2"] = np.where(is_swapped, first, second)
    return ordered


def weights_of(found: Columns, table: Mapping[str, Any]) -> Array | None:
    """With zero in place of those that are negligible."""
    weights = found.get("weight")
    if weights is not None:
        is_valid = (weights >= 0) & np.isfinite(weights)
        require(is_valid, weights, "a weight is negative, missing or infinite")
    if (logarithms := found.get("log_weight")) is not None:
        require(logarithms < np.inf, logarithms, "a log weight is missing or infinite")
        relative = np.exp(logarithms - max(logarithms.max(), -1e300))
        if weights is None:
            weights = relative
        else:
            accounts = {"the weights": weights, "their logarithms": relative * weights.max()}
            require_agreement(table, accounts, atol=_RELATIVE * weights.max())
    if weights is None:
        return None
    if not weights.any():
        raise ValueError("every weight is zero.")
    return np.where(weights / weights.max() > _LEAST_WEIGHT, weights, 0)


def over_weights(table: Columns, weights: Array) -> Columns:
    """The rows that have weight, with `prior` divided by it."""
    rows = weights > 0
    kept = {name: values[rows] for name, values in table.items()}
    return kept | {"prior": kept["prior"] / weights[rows]}


def statistics_of(found: Columns) -> Columns:
    """The columns `snr`, `optimal_snr`, `far` and `run`."""
    kept = {name: found[name] for name in STATISTICS if name in found}
    if "ifar" in found:
        with np.errstate(divide="ignore"):
            far = 1 / found["ifar"]
        if not np.allclose(kept.setdefault("far", far), far, rtol=0.1, atol=0, equal_nan=True):
            raise ValueError("'far' and 'ifar' contradict each other. They are per year and years.")
    return kept
