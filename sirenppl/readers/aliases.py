"""The columns of samples and injections, under the names that each program gives them."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from sirenppl.data.columns import WEIGHTS, Columns
from sirenppl.readers import roles
from sirenppl.readers.roles import Column
from sirenppl.readers.table_columns import split_label

type Given = Mapping[str, str | None]
"""The user's `columns=`: a label for each role, or None for a role that no column has."""


def _component(k: int) -> dict[str, tuple[str, ...]]:
    """Each role of one component: its unit, then its other names."""
    return {
        f"mass_{k}": (
            "solMass",
            *(f"m{k}", f"mass{k}", f"m_{k}", f"m{k}det", f"m{k}_det", f"m{k}_detector_frame"),
            *(f"mass_{k}_detector", f"mass{k}_detector"),
        ),
        f"mass_{k}_source": ("solMass", f"m{k}_source", f"mass{k}_source"),
        f"a_{k}": ("", f"a{k}", f"spin{k}", f"spin{k}_a", f"spin{k}_magnitude"),
        f"cos_tilt_{k}": ("", f"costilt{k}"),
        f"tilt_{k}": ("rad", f"tilt{k}", f"spin{k}_polar", f"spin{k}_polar_angle"),
        **{f"spin_{k}{axis}": ("", f"spin{k}{axis}") for axis in "xyz"},
    }


_ROLES = {
    **_component(1),
    **_component(2),
    "chirp_mass": ("solMass", "mc", "mchirp", "chirpmass"),
    "total_mass": ("solMass", "mtotal"),
    "mass_ratio": ("", "q"),
    "luminosity_distance": ("Mpc", "distance", "dist", "dl", "d_l"),
    "logdistance": ("",),
    "redshift": ("",),
    "ra": ("rad", "right_ascension", "rightascension", "longitude"),
    "dec": ("rad", "declination", "latitude"),
    "chi_eff": ("", "chieff"),
    "weight": ("", "weights", "importance_weight", "importance_weights"),
    "log_weight": ("", "log_weights", "ln_weight", "ln_weights", "logwt"),
    "prior": ("",),
}
_STATISTICS = {
    "snr": ("",),
    "optimal_snr": ("",),
    "far": ("1/yr", "false_alarm_rate"),
    "ifar": ("yr",),
}
# These may hold text, and are kept as they are.
_TEXTS = {"event": ("",), "run": ("",)}
_ALL = _ROLES | _STATISTICS | _TEXTS


def known_names(given: Given, *, numbers_only: bool = False) -> list[str]:
    """The lower-case names of the columns that may be needed, the most usual first."""
    if unknown := [role for role in given if role not in _ALL]:
        raise ValueError(f"columns= has no role {unknown}. The roles are {list(_ALL)}.")
    wanted = _ROLES if numbers_only else _ALL
    names = ["mass_1", "mass_2", "luminosity_distance", "prior", "ra", "dec"]
    for role, (_, *others) in wanted.items():
        label = given.get(role)
        names += [role, *others] if label is None else [split_label(label)[0]]
    return list(dict.fromkeys(names))


def needed_labels(present: Iterable[str], known: Collection[str]) -> list[str]:
    """Those that may have a role, and those that look like weights."""
    names = {label: split_label(label)[0] for label in present}
    return [k for k, name in names.items() if name in known or WEIGHTS.fullmatch(name)]


def find_roles(table: Mapping[str, Any], given: Given) -> dict[str, Column]:
    """The column of each role that has one. No column of weights is left without a role."""
    found = {role: roles.given_column(table, role, k) for role, k in given.items() if k is not None}
    taken = {column.label for column in found.values()}
    by_name: dict[str, list[str]] = {}
    for label in table:
        if label not in taken:
            by_name.setdefault(split_label(label)[0], []).append(label)
    for role, (_, *others) in _ALL.items():
        labels = [label for name in (role, *others) for label in by_name.get(name, ())]
        if labels and role not in given:
            candidates = [Column.of(table, label) for label in labels]
            are_copies = all(_is_copy(table, candidates[0], other) for other in candidates[1:])
            found[role] = candidates[0] if are_copies else roles.only_column(candidates, role)
            taken.update(labels)
    if "weight" in given or "log_weight" in given:
        return {role: v for role, v in found.items() if "weight" not in role or role in given}
    if weights := roles.unused_labels(set(table) - taken, (), WEIGHTS):
        raise ValueError(
            f"the column {min(weights)!r} looks like weights. Say what it is with columns="
            f"{{'weight': {min(weights)!r}}}, or 'log_weight', or {{'weight': None}} for none."
        )
    return found


def role_values(table: Mapping[str, Any], found: Mapping[str, Column]) -> Columns:
    """Each role's values, in solar masses, Mpc, radians and years. `prior` is as it stands."""
    values = {}
    for role, column in found.items():
        if role in _TEXTS:
            values[role] = np.asarray(table[column.label])
        else:
            values[role] = column.numbers(table, None if role == "prior" else _ALL[role][0])
    return values


def _is_copy(table: Mapping[str, Any], first: Column, second: Column) -> bool:
    same = np.array_equal(np.asarray(table[first.label]), np.asarray(table[second.label]))
    return same and first.unit == second.unit
