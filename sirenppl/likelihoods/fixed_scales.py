"""Masses that a model fixes. Each acts as a known spectral line, and so measures H0."""

import inspect

import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph

from sirenppl.cosmology import Cosmology
from sirenppl.population import Population

_SCALES = ("m_min", "m_max", "m_left", "m_right", "m_break", "peak_mean", "low_mean", "high_mean")


def fixed_masses(population: Population, cosmology: Cosmology) -> list[str]:
    """The names of the mass scales that are numbers, if the cosmology is free to follow them."""
    has_free_scale = rvs_in_graph([population.log_mass_scale(pt.ones(1))])
    if has_free_scale or not rvs_in_graph(cosmology.parameters):
        return []
    names = []
    for part in (population.required_mass(), population.pairing):
        args, kwargs = part.arguments
        given = inspect.signature(part.__init__).bind(*args, **kwargs).arguments  # type: ignore[misc]
        names += [name for name in _SCALES if _is_number(given.get(name))]
    return names


def _is_number(value: object) -> bool:
    is_free = isinstance(value, pt.TensorVariable) and rvs_in_graph([value])
    return value is not None and not is_free
