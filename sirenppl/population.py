"""A population of mergers, composed of a mass model, a pairing and a rate."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from sirenppl import pairing as pairings
from sirenppl import rate as rates
from sirenppl.cosmology import Cosmology
from sirenppl.data.columns import Array
from sirenppl.mass.base import MassModel
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import Tensor, own_formula, tensor
from sirenppl.numerics.tables import Table, share_below
from sirenppl.resolution import RedshiftErrors, mass_error


class DistanceTables(NamedTuple):
    """The population on a uniform grid in the logarithm of the wave's distance D."""

    z: Tensor
    shift: Tensor
    """ln of a detector-frame mass over the mass that the mass model sees."""
    density: Tensor
    """Mergers per detector-frame time and ln D, over D**3 and the rate at z = 0."""
    is_valid: Tensor


class MassTables(NamedTuple):
    """Factors of the density in (ln m1, ln m2). For m1 alone the second is 1 for any mass."""

    primary: Table
    secondary: Table
    rows: Tensor | None
    """The fractional row of `primary` for each cell of `secondary`, if it depends on that."""


class Population(Declared):
    """Mergers that are spread evenly through comoving volume.

    Parameters
    ----------
    mass
        A model from `sp.mass`. Selection by injections needs one.
    pairing
        A model from `sp.pairing`. By default the mass ratio is uniform.
    rate
        A model from `sp.rate`. By default the rate is constant.
    z_range
        There are no mergers outside it.
    mass_scale
        A function of redshift, written with tensors, by which all masses are multiplied. It lets
        any mass model drift: `lambda z: (1 + z) ** drift`.
    """

    _route = (
        "Compose the population from sp.mass.Custom, a model from sp.pairing, sp.rate.Custom and "
        "mass_scale=."
    )

    def __init__(
        self,
        mass: MassModel | None = None,
        pairing: pairings.Pairing | None = None,
        rate: rates.RateModel | None = None,
        z_range: tuple[float, float] = (0, 10),
        *,
        mass_scale: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        for name, part, kind in (
            ("mass", mass, MassModel),
            ("pairing", pairing, pairings.Pairing),
            ("rate", rate, rates.RateModel),
        ):
            if part is not None and not isinstance(part, kind):
                hint = "" if name == "pairing" else f" Wrap a function in sp.{name}.Custom."
                raise TypeError(f"{name} must be a model from sp.{name}, got {part!r}.{hint}")
        if pairing is not None and mass is None:
            raise ValueError("A pairing needs a mass model.")
        if mass_scale is not None and mass is None:
            raise ValueError("mass_scale needs a mass model.")
        self.mass = mass
        self._mass_scale = None if mass_scale is None else own_formula(mass_scale, "mass_scale")
        self.has_pairing = pairing is not None
        self.pairing = pairing or pairings.PowerLaw(0.0, tapered=False)
        self.rate = rate or rates.PowerLaw(0.0)
        self.processes = [part.process for part in (mass, rate) if part and part.process]
        self.z_range = (float(z_range[0]), min(float(z_range[1]), self.rate.z_max))
        if not 0 <= self.z_range[0] < self.z_range[1] < math.inf:
            raise ValueError(f"z_range must rise from 0 or more to a finite end, got {z_range}.")

    def required_mass(self) -> MassModel:
        if self.mass is None:
            raise ValueError("This needs a mass model: give Population(mass=...).")
        return self.mass

    def log_mass_scale(self, z: Tensor) -> Tensor:
        own = self.mass.log_scale(z) if self.mass else pt.zeros_like(z)
        return own + pt.log(self._mass_scale(z)) if self._mass_scale else own

    def mass_pdf(self, m1: Any, m2: Any, z: Any = 0.0) -> Tensor:
        """The joint density of the source-frame masses at a redshift, as the likelihood sees it."""
        m1, m2, z = tensor(m1, "m1", "solMass"), tensor(m2, "m2", "solMass"), tensor(z, "z")
        primary, secondary, rows = self.mass_tables(both=True)
        log_m1, log_m2 = (pt.log(m) - self.log_mass_scale(z) for m in (m1, m2))
        row = (
            self.required_mass().row_at(z)
            if rows is None
            else secondary._replace(values=rows).at(log_m2)
        )
        allowed = (m2 <= m1) & (m2 > self.lowest_ratio * m1)
        return pt.where(allowed, primary.at(log_m1, row) * secondary.at(log_m2) / (m1 * m2), 0.0)

    @property
    def lowest_ratio(self) -> float:
        """No binary has m2 / m1 at or below this."""
        return self.pairing.lowest_ratio(self.required_mass())

    def mass_tables(self, both: bool) -> MassTables:
        mass = self.required_mass()
        if both:
            return MassTables(*self.pairing.factors(mass), self.pairing.rows(mass))
        if self.has_pairing:
            raise ValueError("The data have no 'mass_2', so the population takes no pairing.")
        return MassTables(mass.cells.table(mass.cell_density()), Table(pt.ones(2), -1e3, 2e3), None)

    def resolution_errors(self) -> dict[str, Tensor]:
        """The shares of the probability that the likelihood's tables misplace.

        They compare each table with a grid 16 times finer, and so show a feature that is too
        narrow for it.

        Returns
        -------
        Scalar tensors between 0 and 1: "mass", which includes `mass_scale`, and "rate".

        Examples
        --------
        >>> bool(Population().resolution_errors()["rate"].eval(mode="FAST_COMPILE") < 1e-6)
        True
        """
        by_redshift = RedshiftErrors(self.z_range)
        rate = self.rate.unbounded
        mass = pt.constant(0.0)
        if self.mass is not None:
            sliding = by_redshift.of_mass_scale(self.log_mass_scale, self.mass, rate)
            mass = pt.minimum(mass_error(self.mass) + sliding, 1.0)
        return {"mass": mass, "rate": by_redshift.of_rate(rate)}

    def distance_tables(self, cosmology: Cosmology, log_distance: Array) -> DistanceTables:
        """The population at evenly spaced values of ln(D / Mpc), over the whole sky."""
        z_min, z_max = self.z_range
        nodes, step = pt.constant(log_distance), log_distance[1] - log_distance[0]
        ladder = cosmology.ladder(z_max)
        z, volume = ladder.shells(nodes)
        inside = share_below(ladder.log_distance(z_max), nodes, step)
        if z_min > 0:
            inside -= share_below(ladder.log_distance(z_min), nodes, step)
        density = 4 * np.pi * volume * self.rate.unbounded(z) / (1 + z) * inside
        return DistanceTables(z, pt.log1p(z) + self.log_mass_scale(z), density, ladder.is_valid)
