"""A modelling language on PyMC for gravitational-wave cosmology."""

from sirenppl import (
    completeness,
    mass,
    pairing,
    plot,
    propagation,
    rate,
    selection,
    simulate,
    weights,
)
from sirenppl.cosmology import FlatLambdaCDM, Flatw0waCDM, FlatwCDM, LambdaCDM, w0waCDM
from sirenppl.data.events import Events
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Cone, Counterpart, SkyMap
from sirenppl.data.volumes import ErrorVolume, HostList
from sirenppl.ensembles.run import ensemble
from sirenppl.ensembles.store import read_ensemble
from sirenppl.ensembles.summaries import averaged_posterior, summarise
from sirenppl.hosts.hosts import Hosts
from sirenppl.inference.comparison import compare, loo, waic
from sirenppl.inference.derived import join_terms, pivot_H, pivot_w
from sirenppl.inference.events import event_summary, influence, predictive_check
from sirenppl.inference.report import report
from sirenppl.inference.sample import sample
from sirenppl.likelihoods.bright import BrightSiren
from sirenppl.likelihoods.dark import DarkSiren
from sirenppl.likelihoods.spectral import SpectralSiren
from sirenppl.luminosity import Schechter
from sirenppl.population import Population
from sirenppl.readers.emris import read_emris
from sirenppl.readers.events import read_events
from sirenppl.readers.galaxies import read_galaxies
from sirenppl.readers.injections import read_injections
from sirenppl.readers.plain import write_events, write_galaxies, write_injections
from sirenppl.readers.skymaps import read_skymaps

__all__ = [
    "BrightSiren",
    "Cone",
    "Counterpart",
    "DarkSiren",
    "ErrorVolume",
    "Events",
    "FlatLambdaCDM",
    "Flatw0waCDM",
    "FlatwCDM",
    "Galaxies",
    "HostList",
    "Hosts",
    "Injections",
    "LambdaCDM",
    "Population",
    "Schechter",
    "SkyMap",
    "SpectralSiren",
    "averaged_posterior",
    "compare",
    "completeness",
    "ensemble",
    "event_summary",
    "influence",
    "join_terms",
    "loo",
    "mass",
    "pairing",
    "pivot_H",
    "pivot_w",
    "plot",
    "predictive_check",
    "propagation",
    "rate",
    "read_emris",
    "read_ensemble",
    "read_events",
    "read_galaxies",
    "read_injections",
    "read_skymaps",
    "report",
    "sample",
    "selection",
    "simulate",
    "summarise",
    "w0waCDM",
    "waic",
    "weights",
    "write_events",
    "write_galaxies",
    "write_injections",
]
