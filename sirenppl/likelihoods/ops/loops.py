"""Linear interpolation, and its gradient, inside Numba loops."""

import numpy as np
from numba import njit, uint64

from sirenppl.data.columns import Array

# With "reassoc", a product with a reciprocal would become a slow division again.
OPTIONS = {"nogil": True, "fastmath": {"contract", "nsz"}, "error_model": "numpy"}
_ONE = uint64(1)


@njit(forceinline=True, _nrt=False, **OPTIONS)
def split(position: float) -> tuple[int, float]:
    return uint64(np.int64(position)), position - np.trunc(position)


@njit(forceinline=True, _nrt=False, **OPTIONS)
def value_and_rise(table: Array, cell: int, fraction: float) -> tuple[float, float]:
    rise = np.float64(table[cell + _ONE]) - table[cell]
    return table[cell] + fraction * rise, rise


@njit(forceinline=True, _nrt=False, **OPTIONS)
def spread(table: Array, cell: int, fraction: float, amount: float) -> None:
    table[cell] += amount - amount * fraction
    table[cell + _ONE] += amount * fraction
