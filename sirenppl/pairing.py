"""How the two masses of a binary go together."""

import math
from abc import ABC, abstractmethod

import pytensor.tensor as pt

from sirenppl.mass import CELLS, MassModel
from sirenppl.numerics.parameters import Parameter, parameter
from sirenppl.numerics.tables import Cells, Table

__all__ = ["Independent", "PowerLaw"]


class Pairing(ABC):
    """Splits the density in (ln m1, ln m2) into a factor for each mass."""

    @abstractmethod
    def factors(self, mass: MassModel) -> tuple[Table, Table]:
        """Tables whose product is the normalised density where `lowest_ratio < m2 / m1 <= 1`."""

    def lowest_ratio(self, mass: MassModel) -> float:
        return 0.0


class PowerLaw(Pairing):
    """p(m2 | m1) is proportional to `m2**beta` times the mass model's taper, from `m_min` to m1.

    A mass model without an `m_min`, or `tapered=False`, gives a power law in `q = m2 / m1` above
    `q_min`.
    """

    def __init__(self, beta: Parameter, *, q_min: float = 0.01, tapered: bool = True) -> None:
        if not 0 < q_min < 1:
            raise ValueError(f"q_min must be between 0 and 1, got {q_min}.")
        self.beta, self.q_min, self.tapered = parameter(beta, "beta"), q_min, tapered

    def lowest_ratio(self, mass: MassModel) -> float:
        return 0.0 if self.tapered and mass.delta_m is not None else self.q_min

    def factors(self, mass: MassModel) -> tuple[Table, Table]:
        cells, log_lowest, exponent = mass.cells, pt.log(mass.lowest), self.beta + 1
        growth = pt.exp(exponent * (cells.centres - log_lowest))
        if not self.lowest_ratio(mass):
            secondary = growth * mass.taper(cells.centres)
            primary = mass.cell_density() / cells.running_integral(secondary)
            return cells.table(primary), cells.table(secondary)
        # Quadrature, because the closed form is singular at beta = -1.
        ratios = Cells(pt.constant(math.log(self.q_min)), pt.constant(0.0), 4 * CELLS)
        norm = ratios.integral(pt.exp(exponent * ratios.centres))
        # The margin keeps this table's ends away from every allowed binary.
        wide = Cells(log_lowest + math.log(self.q_min) - 0.1, pt.log(mass.highest) + 0.1, CELLS)
        secondary = pt.exp(exponent * (wide.centres - log_lowest))
        return cells.table(mass.cell_density() / growth / norm), wide.table(secondary)


class Independent(Pairing):
    """Both masses come from the mass model, and the pair is weighted by `(m2 / m1)**beta`."""

    def __init__(self, beta: Parameter) -> None:
        self.beta = parameter(beta, "beta")

    def factors(self, mass: MassModel) -> tuple[Table, Table]:
        cells, density = mass.cells, mass.cell_density()
        growth = pt.exp(self.beta * (cells.centres - pt.log(mass.lowest)))
        primary, secondary = density / growth, density * growth
        norm = cells.integral(primary * cells.running_integral(secondary))
        return cells.table(primary / norm), cells.table(secondary)
