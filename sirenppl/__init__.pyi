from . import (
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
from .cosmology import FlatLambdaCDM, Flatw0waCDM, FlatwCDM, LambdaCDM, w0waCDM
from .data.cuts import cut
from .data.events import Events
from .data.galaxies import Galaxies
from .data.injections import Injections
from .data.localisations import Cone, Counterpart, SkyMap
from .data.thresholds import Threshold
from .data.volumes import ErrorVolume, HostList
from .ensembles.run import ensemble
from .ensembles.store import read_ensemble
from .ensembles.summaries import averaged_posterior, summarise
from .hosts.hosts import Hosts
from .inference.comparison import compare, loo, waic
from .inference.events import event_summary, influence, predictive_check
from .inference.groups import join_terms
from .inference.pivots import pivot_H, pivot_w
from .inference.references import references
from .inference.report import report
from .inference.sample import sample
from .likelihoods.bright import BrightSiren
from .likelihoods.dark import DarkSiren
from .likelihoods.spectral import SpectralSiren
from .luminosity import Schechter
from .population import Population
from .readers.emris import read_emris
from .readers.events import read_events
from .readers.galaxies import read_galaxies
from .readers.injections import read_injections
from .readers.peers import read_prepared_events, read_prepared_injections
from .readers.plain import write_events, write_galaxies, write_injections
from .readers.skymaps import read_skymaps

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
    "Threshold",
    "averaged_posterior",
    "compare",
    "completeness",
    "cut",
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
    "read_prepared_events",
    "read_prepared_injections",
    "read_skymaps",
    "references",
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
