"""Selections that depend on the masses, for localisations that leave the masses out.

Such a beta rises with H0, since a higher redshift makes binaries heavier and louder. A map's Z_i
has nothing to match that, so the two together would read H0 from nothing.
"""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from sirenppl.data.columns import Array
from sirenppl.data.injections import Injections
from sirenppl.fiducial import Fiducial
from sirenppl.numerics.evaluation import evaluate_fixed
from sirenppl.population import Population
from sirenppl.selection import GivenDistance, Selection, Tabulated

MASS_PRIOR_SHIFT = 0.009
"""Roughly the mean fraction by which maps' flat prior on black holes' masses moves distances."""
MOST_BIAS = 0.3
"""In standard deviations of the posterior."""
NARROWEST_WITHOUT_MASSES = MASS_PRIOR_SHIFT / MOST_BIAS
_HEAVIEST_NEUTRON_STAR = 3.0
_LOG_STEP = 0.1
_MOST_INJECTIONS = 20_000


def depends_on_masses(selection: Selection | Injections) -> bool:
    if isinstance(selection, Tabulated):
        return bool(np.ptp(selection.table, axis=0).any())
    return isinstance(selection, Injections | GivenDistance)


def has_black_holes(selection: Selection | Injections, population: Population) -> bool:
    """Whether the binaries may be so heavy that their masses are poorly measured."""
    heaviest = getattr(selection, "heaviest", math.inf)
    if isinstance(selection, Injections):
        require_fixed_masses(selection, population)
        (heaviest,) = evaluate_fixed([population.required_mass().highest], "The mass model")
    return bool(heaviest > _HEAVIEST_NEUTRON_STAR)


def given_distance(selection: Selection | Injections, population: Population) -> GivenDistance:
    """The conditional selection whose `mass_slope` is that of the injections or of the table."""
    if isinstance(selection, GivenDistance):
        return selection
    if isinstance(selection, Injections):
        lighter, heavier = _detected_by_injections(selection, population)
    else:
        assert isinstance(selection, Tabulated)
        lighter, heavier = _detected_by_table(selection)
    if not lighter * heavier > 0:
        raise ValueError("The selection detects none of the population: check the masses' range.")
    slope = math.log(heavier / lighter) / (2 * _LOG_STEP)
    return GivenDistance(float(np.clip(slope, *GivenDistance.SLOPES)))


def require_fixed_masses(injections: Injections, population: Population) -> None:
    if population.mass is None:
        raise ValueError(
            "Selection by Injections needs a mass model: Population(mass=...). Without one, a "
            "DarkSiren takes sp.selection.GivenDistance()."
        )
    masses = population.mass_tables(both=injections.has_secondary)
    parts = *masses.primary, *masses.secondary, population.log_mass_scale(pt.ones(1))
    if pm.pytensorf.rvs_in_graph([pt.as_tensor(part) for part in parts]):
        raise ValueError(
            "Cones and maps say nothing of the masses, so the injections alone would fit the "
            "mass model. Fix its parameters, or give posterior samples as sp.Events."
        )


def _detected_by_injections(injections: Injections, population: Population) -> Array:
    """Relative numbers of detections, with all masses one step lighter and one step heavier."""
    require_fixed_masses(injections, population)
    rows = slice(None, None, -(-len(injections) // _MOST_INJECTIONS))
    z, per_distance = uniform_mergers(injections["luminosity_distance"][rows])
    stretch = (1 + z) * np.exp([[-_LOG_STEP], [_LOG_STEP]])
    m1 = injections["mass_1"][rows] / stretch
    if injections.has_secondary:
        m2 = injections["mass_2"][rows] / stretch
        density = population.mass_pdf(m1.ravel(), m2.ravel()) / stretch.ravel() ** 2
    else:
        density = population.required_mass().pdf(m1.ravel()) / stretch.ravel()
    (values,) = evaluate_fixed([density], "The mass model")
    return values.reshape(m1.shape) @ (per_distance / injections["prior"][rows])


def _detected_by_table(table: Tabulated) -> Array:
    """The same from a table, in which heavier binaries are those at a higher redshift."""
    distance = table.distance.clip(1e-3)
    z, per_distance = uniform_mergers(distance)
    # A table has no negative redshifts, so nearby both steps lie above the true one.
    lower = np.maximum((1 + z) * math.exp(-_LOG_STEP), 1 + table.z[0])
    detected = []
    for shifted in (lower - 1, lower * math.exp(2 * _LOG_STEP) - 1):
        columns = zip(shifted, table.table.T, strict=True)
        probability = np.array([np.interp(at, table.z, column) for at, column in columns])
        detected.append(np.trapezoid(probability * per_distance, distance))
    return np.array(detected)


def uniform_mergers(distance: Array) -> tuple[Array, Array]:
    """The fiducial redshifts, and the relative number of mergers per unit of distance."""
    fiducial = Fiducial.of()
    z = fiducial.redshift(distance * fiducial.h)
    slope = (fiducial.redshift(1.001 * distance * fiducial.h) - z) / distance
    return z, fiducial.volume(z) * slope / (1 + z)
