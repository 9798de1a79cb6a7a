"""The spins of samples and injections, and the limits of the reference that `prior` assumes.

The reference spins are isotropic, and uniform in magnitude up to a limit.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from sirenppl.data.columns import Array, Columns, require, take_columns

MAX_SPIN = 0.99
COMPONENT_SPINS = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
SPINS = (*COMPONENT_SPINS, "chi_eff")
# The releases' mixed analyses hold spins between their declared 0.99 and 1.
_BEYOND_LIMIT = 0.0101
_CELLS = 40
_ROUNDING = 1e-6
_CHI_EFF_TOLERANCE = 0.02


def spin_columns(table: Any, binaries: Columns, owner: str) -> Columns:
    """The checked spins of a table. `chi_eff` is kept unless the components give it."""
    spins = take_columns(table, dict.fromkeys(SPINS), (), owner)
    for name, values in spins.items():
        if len(values) != len(binaries["prior"]):
            raise ValueError(f"{owner}: the columns {name!r} and 'prior' differ in length.")
        low = 0 if name.startswith("a_") else -1
        inside = (values >= low - _ROUNDING) & (values <= 1 + _ROUNDING)
        require(inside, values, f"{owner}: {name!r} is not between {low} and 1")
    if len(spins) == len(SPINS) and "mass_2" in binaries:
        gap = np.median(np.abs(spins.pop("chi_eff") - effective_spin(binaries | spins)))
        if gap > _CHI_EFF_TOLERANCE:
            raise ValueError(
                f"{owner}: 'chi_eff' differs by about {gap:.2g} from that of the masses and of "
                f"{COMPONENT_SPINS}. Remove the columns that are wrong."
            )
    return spins


def effective_spin(table: Columns) -> Array:
    first, second = (table[f"mass_{k}"] * table[f"a_{k}"] * table[f"cos_tilt_{k}"] for k in "12")
    return (first + second) / (table["mass_1"] + table["mass_2"])


def effective_spin_density(chi_eff: Array, q: Array) -> Array:
    """The density of `chi_eff` at a mass ratio, for isotropic spins that are uniform up to 1.

    Each spin's projection s has the density -ln|s| / 2. The secondary's is cut into cells, each of
    which is convolved exactly with the primary's.
    """

    def below(s: Array) -> Array:
        s = s.clip(-1, 1)
        return s * (1 - np.log(np.abs(s).clip(1e-300))) / 2

    # Only this range of the secondary's projection can give chi_eff.
    total = (1 + q) * np.abs(chi_eff)
    lowest = ((total - 1) / q).clip(-1, 1)
    nodes = np.sin(np.linspace(0, np.pi / 2, _CELLS + 1)) ** 2
    density = np.zeros(len(total))
    for start, stop in ((lowest, lowest.clip(0)), (lowest.clip(0), np.ones(1))):
        for left, right in pairwise(start + (stop - start) * node for node in nodes):
            primary = below(total - q * left) - below(total - q * right)
            density += (below(right) - below(left)) * primary / (q * (right - left)).clip(1e-300)
    return (1 + q) * density


def spin_limits(max_spin: Any, table: Columns, owner: str) -> tuple[Array, Array]:
    """Each component's checked limit, from one number or a pair of numbers or of columns."""
    try:
        pair = max_spin if np.iterable(max_spin) else (max_spin, max_spin)
        first, second = (np.broadcast_to(np.asarray(v, float), len(table["prior"])) for v in pair)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{owner}: max_spin must be a number, or a pair for the two components."
        ) from error
    for name, limit in (("a_1", first), ("a_2", second)):
        require((limit > 0) & (limit <= 1), limit, f"{owner}: max_spin is not within (0, 1]")
        if name in table:
            inside = table[name] <= limit + _BEYOND_LIMIT
            require(inside, table[name], f"{owner}: {name!r} exceeds max_spin")
    return first, second
