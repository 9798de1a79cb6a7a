"""How much of a population's probability the likelihood's tables misplace.

Each error is half the integral of the absolute difference between a tabulated density and the
same density on a much finer grid. It is 0 for a perfect table, and at most 1.
"""

import math
from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt

from sirenppl.data.columns import Array
from sirenppl.fiducial import Fiducial
from sirenppl.mass.base import CELLS, MassModel
from sirenppl.numerics.parameters import Tensor

_REFINEMENT = 16
# The likelihoods' tables are about this far apart in ln z.
_LOG_Z_STEP = 0.02
_NEAREST = 1e-3
_HORIZONS = (0.03, 0.1, 0.3, 1.0, 3.0)


def mass_error(mass: MassModel) -> Tensor:
    """Of the primary's density. For a model that evolves, it is the worst redshift's."""
    fine = mass.refined(_REFINEMENT)
    position = (np.arange(CELLS * _REFINEMENT) + 0.5) / _REFINEMENT - 0.5
    # The empty cells beyond the ends are left out, since a sharp end is kept exactly.
    tabulated = _interpolate(mass.cell_density()[..., 1:-1], position, CELLS)
    difference = pt.abs(tabulated - fine.cell_density()[..., 1:-1])
    return _share(pt.max(difference.sum(axis=-1)) * fine.cells.width / 2)


class RedshiftErrors:
    """Errors in functions of redshift, for the worst of several detectors' horizons.

    Most of the volume is far beyond the events, and would dilute an error where they lie.
    """

    def __init__(self, z_range: tuple[float, float]) -> None:
        low = math.log(max(z_range[0], min(_NEAREST, z_range[1] / 10)))
        high = math.log(z_range[1])
        self._count = math.ceil((high - low) / _LOG_Z_STEP) + 1
        self._position = np.linspace(0, self._count - 1, (self._count - 1) * _REFINEMENT + 1)
        z = np.exp(np.linspace(low, high, len(self._position)))
        self._z = pt.constant(z)
        detected = (1 + (z / np.array(_HORIZONS)[:, None]) ** 2) ** -2.5
        self._weights = detected * Fiducial.of().volume(z) * z / (1 + z)

    def of_rate(self, rate: Callable[[Tensor], Tensor]) -> Tensor:
        exact = rate(self._z)
        shares = [self._shares(values) for values in (exact, self._tabulated(exact))]
        return _share(pt.abs(shares[0] - shares[1]).sum(axis=1).max() / 2)

    def of_mass_scale(
        self,
        log_scale: Callable[[Tensor], Tensor],
        mass: MassModel,
        rate: Callable[[Tensor], Tensor],
    ) -> Tensor:
        """A small slide misplaces its length times half the density's rises and falls."""
        exact = log_scale(self._z)
        density = mass.cell_density() * mass.cells.filled
        variation = pt.abs(pt.diff(density, axis=-1)).sum(axis=-1).max()
        misplaced = pt.minimum(pt.abs(self._tabulated(exact) - exact) * variation / 2, 1.0)
        return _share((self._shares(rate(self._z)) * misplaced).sum(axis=1).max())

    def _tabulated(self, values: Tensor) -> Tensor:
        return _interpolate(values[::_REFINEMENT], self._position, self._count)

    def _shares(self, rate: Tensor) -> Tensor:
        weights = self._weights * rate
        return weights / weights.sum(axis=1, keepdims=True)


def _interpolate(values: Tensor, position: Array, count: int) -> Tensor:
    """Along the last axis, at fixed fractional indices."""
    cell = np.floor(position).astype(int).clip(0, count - 2)
    part = position - cell
    return values[..., cell] * (1 - part) + values[..., cell + 1] * part


def _share(error: Tensor) -> Tensor:
    """A peak that no cell sees leaves a table undefined, which misplaces everything."""
    return pt.where(error < 1, error, 1.0)
