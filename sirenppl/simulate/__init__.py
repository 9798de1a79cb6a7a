"""Mock catalogues whose selection and posterior samples are exact for their noise."""

from sirenppl.simulate.catalogue import Catalogue, catalogue
from sirenppl.simulate.detector import Detector
from sirenppl.simulate.injections import injections

__all__ = ["Catalogue", "Detector", "catalogue", "injections"]
