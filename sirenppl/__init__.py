"""A modelling language on PyMC for gravitational-wave cosmology."""

from sirenppl import mass, pairing, propagation, rate, simulate
from sirenppl.cosmology import Flatw0waCDM, FlatLambdaCDM, FlatwCDM, LambdaCDM, w0waCDM
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.likelihoods.spectral import SpectralSiren
from sirenppl.population import Population
from sirenppl.readers.plain import read_events, read_injections, write_events, write_injections
