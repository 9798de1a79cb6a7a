"""Mock universes and catalogues, whose selection and likelihoods are exact for their noise."""

from sirenppl.simulate.catalogue import Catalogue, catalogue
from sirenppl.simulate.detection import detection_probability
from sirenppl.simulate.detector import Detector
from sirenppl.simulate.emris import Emris, emris, host_lists
from sirenppl.simulate.injections import injections
from sirenppl.simulate.localisations import Localisations, localisations
from sirenppl.simulate.survey import survey
from sirenppl.simulate.universe import DensityField, universe

__all__ = [
    "Catalogue",
    "DensityField",
    "Detector",
    "Emris",
    "Localisations",
    "catalogue",
    "detection_probability",
    "emris",
    "host_lists",
    "injections",
    "localisations",
    "survey",
    "universe",
]
