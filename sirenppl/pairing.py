"""How the two masses of a binary go together."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import pytensor.tensor as pt

from sirenppl.mass.base import CELLS, MassModel
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import Parameter, Tensor, parameter
from sirenppl.numerics.tables import Cells, Table, share_below

__all__ = ["Broken", "Independent", "PowerLaw"]


class Pairing(Declared, ABC):
    """Splits the density in (ln m1, ln m2) into a factor for each mass."""

    _overridable: ClassVar[tuple[str, ...]] = ("factors", "lowest_ratio", "rows")
    _route = "Override factors(mass), or derive a class of your own from sp.pairing.Pairing."

    @abstractmethod
    def factors(self, mass: MassModel) -> tuple[Table, Table]:
        """Tables whose product is the normalised density where `lowest_ratio < m2 / m1 <= 1`."""

    def lowest_ratio(self, mass: MassModel) -> float:
        return 0.0

    def rows(self, mass: MassModel) -> Tensor | None:
        """If the first table has rows, the fractional one for each cell of the second."""
        return None


class PowerLaw(Pairing):
    """p(m2 | m1) is proportional to `m2**beta` times the mass model's taper, from `m_min` to m1.

    Where a peak takes m1 beyond `m_max`, m2 still ends at `m_max`, as in gwcosmo and icarogw.

    Parameters
    ----------
    beta
        The slope in m2.
    q_min, tapered
        A mass model without an `m_min`, or `tapered=False`, gives a power law in `q = m2 / m1`
        from `q_min` to 1.

    Examples
    --------
    >>> PowerLaw(1.1, tapered=False)
    PowerLaw(1.1, tapered=False)
    """

    _overridable = ("factors",)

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
            if mass.highest_secondary is not None:
                secondary *= share_below(pt.log(mass.highest_secondary), cells.centres, cells.width)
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

    _overridable = ("factors",)

    def __init__(self, beta: Parameter) -> None:
        self.beta = parameter(beta, "beta")

    def factors(self, mass: MassModel) -> tuple[Table, Table]:
        cells, density = mass.cells, _static_density(mass)
        growth = pt.exp(self.beta * (cells.centres - pt.log(mass.lowest)))
        primary, secondary = density / growth, density * growth
        norm = cells.integral(primary * cells.running_integral(secondary))
        return cells.table(primary / norm), cells.table(secondary)


class Broken(Pairing):
    """As `Independent`, with `beta_1` where m2 is below `m_break`, and `beta_2` above.

    With `mass.FullPop`, `m_break` is that model's own unless it is given.
    """

    _overridable = ("factors",)

    def __init__(self, beta_1: Parameter, beta_2: Parameter, m_break: Parameter = None) -> None:
        self._betas = pt.stack([parameter(beta_1, "beta_1"), parameter(beta_2, "beta_2")])
        self._m_break = (
            None if m_break is None else parameter(m_break, "m_break", "solMass", positive=True)
        )

    def rows(self, mass: MassModel) -> Tensor:
        return 1 - share_below(self._log_break(mass), mass.cells.centres, mass.cells.width)

    def factors(self, mass: MassModel) -> tuple[Table, Table]:
        cells, density, above = mass.cells, _static_density(mass), self.rows(mass)
        # About the break, so that the two slopes meet there.
        growth = pt.exp(self._betas[:, None] * (cells.centres - self._log_break(mass)))
        primary, secondary = density / growth, density * growth * pt.stack([1 - above, above])
        norm = sum(
            cells.integral(primary[k] * cells.running_integral(secondary[k])) for k in (0, 1)
        )
        return cells.table(primary / norm), cells.table(secondary.sum(axis=0))

    def _log_break(self, mass: MassModel) -> Tensor:
        m_break = getattr(mass, "m_break", None) if self._m_break is None else self._m_break
        if m_break is None:
            raise ValueError("pairing.Broken needs m_break, unless the mass model is FullPop.")
        return pt.log(m_break)


def _static_density(mass: MassModel) -> Tensor:
    if (density := mass.cell_density()).ndim > 1:
        raise ValueError("A mass GP that evolves takes pairing.PowerLaw, or no pairing.")
    return density
