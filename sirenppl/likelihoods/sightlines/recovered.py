"""The detection probability that injections give, for bright sirens without masses."""

import numpy as np
import pytensor.tensor as pt

from sirenppl.cosmology import Cosmology
from sirenppl.data.columns import Array
from sirenppl.data.injections import Injections
from sirenppl.likelihoods.mass_selection import require_fixed_masses
from sirenppl.likelihoods.ops.weighted_kernels import DISTANCE, SEGMENT, WEIGHT
from sirenppl.likelihoods.points import PointSet, distance_grid, lay_out
from sirenppl.likelihoods.sampled import paired, relative_variance, uniform_factors
from sirenppl.numerics.parameters import Tensor
from sirenppl.numerics.tables import Table
from sirenppl.population import Population
from sirenppl.selection import Selection


class Recovered(Selection):
    """The found injections in bins of distance, weighted by the population's masses.

    Attributes
    ----------
    effective_count
        Of the injections, for uniform hosts.
    """

    width = 0.04

    def __init__(
        self, name: str, injections: Injections, cosmology: Cosmology, population: Population
    ) -> None:
        require_fixed_masses(injections, population)
        masses = population.mass_tables(both=injections.has_secondary)
        log_distance, table = distance_grid([injections.table]), injections.table
        points, (log_scale,) = lay_out([table], [paired(table, population)], log_distance)
        space = population.distance_tables(cosmology, log_distance)
        factors = uniform_factors(population, space, masses)
        found = PointSet(f"{name}_injections", points, 1, influence=0)
        square = found.squared(f"{name}_squares").sums(factors.squared())[0]
        self.effective_count = 1 / relative_variance(
            found.sums(factors)[0], square, injections.total
        )

        binned, step = points.copy(), log_distance[1] - log_distance[0]
        binned[:, SEGMENT] = np.round(points[:, DISTANCE]) + 1
        log_volume = 3 * (log_distance[0] + step * points[:, DISTANCE])
        binned[:, WEIGHT] *= np.exp(log_scale - log_volume) / (step * injections.total)
        bins = PointSet(f"{name}_bins", binned, len(log_distance) + 2, influence=0)
        values = bins.sums(factors._replace(density=pt.ones(len(log_distance))))
        self._table = Table(values, log_distance[0] - step, step)

    def probability(self, z: Array, distance: Tensor) -> Tensor:
        return self._table.at(pt.log(distance))
