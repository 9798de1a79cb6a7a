"""A modelling language on PyMC for gravitational-wave cosmology."""

from sirenppl import mass, pairing, plot, propagation, rate, simulate
from sirenppl.cosmology import FlatLambdaCDM, Flatw0waCDM, FlatwCDM, LambdaCDM, w0waCDM
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.inference.report import report
from sirenppl.inference.sample import sample
from sirenppl.likelihoods.spectral import SpectralSiren
from sirenppl.population import Population
from sirenppl.readers.plain import read_events, read_injections, write_events, write_injections

__all__ = [
    "Events",
    "FlatLambdaCDM",
    "Flatw0waCDM",
    "FlatwCDM",
    "Injections",
    "LambdaCDM",
    "Population",
    "SpectralSiren",
    "mass",
    "pairing",
    "plot",
    "propagation",
    "rate",
    "read_events",
    "read_injections",
    "report",
    "sample",
    "simulate",
    "w0waCDM",
    "write_events",
    "write_injections",
]
