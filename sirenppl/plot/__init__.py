"""Figures. Each function takes Matplotlib axes, or makes them, and returns them.

Those of a result need no model. Their `name` picks the likelihood, where a model has several.
"""

from sirenppl.plot.cosmology import H0, equation_of_state, expansion_rate, single_events
from sirenppl.plot.ensembles import averaged_posterior, pp
from sirenppl.plot.hosts import completeness, distance_redshift, line_of_sight, sky_map
from sirenppl.plot.population import mass_spectrum, predictive_check, rate

__all__ = [
    "H0",
    "averaged_posterior",
    "completeness",
    "distance_redshift",
    "equation_of_state",
    "expansion_rate",
    "line_of_sight",
    "mass_spectrum",
    "pp",
    "predictive_check",
    "rate",
    "single_events",
    "sky_map",
]
