"""What all mass models share, and the model of a user's own density."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt

from sirenppl.gp import EvolvingProcess, GaussianProcess
from sirenppl.mass.shapes import Shape, mass_range, smooth_step
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import (
    Parameter,
    Tensor,
    fixed_value,
    own_formula,
    parameter,
    tensor,
)
from sirenppl.numerics.tables import Cells

CELLS = 1024


class MassModel(Declared):
    """A mixture of shapes between `lowest` and `highest`, times a taper above `lowest`.

    `delta_m=None` says that `lowest` bounds the primary only, and is no physical minimum mass.
    """

    process: GaussianProcess | None = None
    highest_secondary: Tensor | None = None
    """Where `pairing.PowerLaw` ends the secondary's mass, if that can be below `highest`."""
    _overridable = ("taper", "log_scale")
    _route = "Give your density to sp.mass.Custom."

    def __init__(
        self,
        mixture: list[tuple[Any, Shape]],
        lowest: Tensor,
        highest: Tensor,
        delta_m: Parameter,
    ) -> None:
        self._mixture, self.lowest, self.highest = mixture, lowest, highest
        self.delta_m = None
        if delta_m is not None:
            self.delta_m = parameter(delta_m, "delta_m", "solMass", within=(0, np.inf))
        self.cells = Cells(pt.log(lowest), pt.log(highest), CELLS)

    def pdf(self, m: Any, z: float = 0.0) -> Tensor:
        """The normalised density per solar mass, at one redshift if the GP evolves."""
        scale = pt.exp(self.log_scale(tensor(z, "z")))
        m = tensor(m, "m", "solMass") / scale
        inside = (m >= self.lowest) & (m <= self.highest)
        m = pt.where(inside, m, pt.sqrt(self.lowest * self.highest))
        density, norm = self._tapered(pt.log(m), None), self.cells.integral(self._on_cells)
        if (row := self.row_at(tensor(z, "z"))) is None:
            density /= norm
        else:
            nearness = pt.maximum(1 - pt.abs(np.arange(EvolvingProcess.ROWS) - row), 0)
            density = pt.moveaxis(density, 0, -1) @ (nearness / norm)
        return pt.where(inside, density / m / scale, 0.0)

    def cell_density(self) -> Tensor:
        """The normalised density per ln m in each of `cells`, with rows if it evolves."""
        return self._on_cells / self.cells.integral(self._on_cells)[..., None]

    def refined(self, factor: int) -> Self:
        """The same model on `factor` times as many cells."""
        fine = copy.copy(self)
        vars(fine).pop("_on_cells", None)
        fine.cells = Cells(pt.log(self.lowest), pt.log(self.highest), CELLS * factor)
        return fine

    def log_scale(self, z: Tensor) -> Tensor:
        """ln of the factor by which the spectrum has slid at a redshift."""
        return pt.zeros_like(z)

    def row_at(self, z: Tensor) -> Tensor | None:
        """The fractional row of `cell_density`, if the model evolves."""
        return None

    def taper(self, log_m: Tensor) -> Any:
        """The factor that rises smoothly from 0 at `lowest` to 1 at `lowest + delta_m`."""
        if self.delta_m is None or fixed_value(self.delta_m) == 0:
            return 1.0
        return smooth_step(pt.exp(log_m) - self.lowest, self.delta_m)

    @cached_property
    def _on_cells(self) -> Tensor:
        return self._tapered(self.cells.centres, self.cells.width)

    def _tapered(self, log_m: Tensor, width: Tensor | None) -> Tensor:
        if len(self._mixture) == 1:
            return self._mixture[0][1](log_m, width) * self.taper(log_m)
        cells = self.cells
        parts = [
            share * shape(log_m, width) / cells.integral(shape(cells.centres, cells.width))
            for share, shape in self._mixture
        ]
        return pt.add(*parts) * self.taper(log_m)


class Custom(MassModel):
    """Your own `density(m)` per solar mass between `m_min` and `m_max`, in any normalisation.

    Write it with `pytensor.tensor` or `pm.math`. It may use any of the model's variables, and
    should be continuous in them.

    Examples
    --------
    >>> round(float(Custom(lambda m: 1 / m, 5, 50).pdf(10).eval()), 5)
    0.04343
    """

    def __init__(
        self,
        density: Callable[[Tensor], Tensor],
        m_min: Parameter,
        m_max: Parameter,
        delta_m: Parameter = 0.0,
    ) -> None:
        density = own_formula(density, "mass.Custom's density")

        def shape(log_m: Tensor, width: Tensor | None) -> Tensor:
            return density(pt.exp(log_m)) * pt.exp(log_m)

        super().__init__([(1, shape)], *mass_range(m_min, m_max), delta_m)
