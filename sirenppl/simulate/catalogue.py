"""A catalogue of events with the injections that match it."""

from typing import Any, NamedTuple

import numpy as np

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Columns
from sirenppl.data.events import Events
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.injections import Injections
from sirenppl.population import Population
from sirenppl.simulate.detector import Detector
from sirenppl.simulate.injections import injections as simulate_injections
from sirenppl.simulate.sources import HostSources, Masses, Sources, detect_until

_INJECTIONS_PER_EVENT = 400


class Catalogue(NamedTuple):
    events: Events
    injections: Injections
    truth: Columns
    """Each event's detector-frame masses, distance, `z`, `orientation` and observed `snr`;
    and with hosts, its `host` row, `ra` and `dec`."""


@checked_call
def catalogue(
    cosmology: Cosmology,
    population: Population,
    events: int,
    *,
    samples: int = 4000,
    injections: int | None = None,
    detector: Detector | None = None,
    both_masses: bool = True,
    hosts: Galaxies | None = None,
    weight: Any = None,
    local_rate: float = 20.0,
    random_seed: int | np.random.Generator | None = None,
) -> Catalogue:
    """Observe a population, with numbers for all its parameters, until `events` are found.

    Parameters
    ----------
    samples
        Posterior samples per event. A seed gives the same events for any number of them.
    injections
        How many found injections to make: by default 400 per event, and at least 20,000.
    detector
        By default `Detector("O5")`.
    both_masses
        With False, binaries have equal masses and the data are in the primary alone.
    hosts, weight
        Galaxies in which all the mergers happen, and a column's name or an array that weighs them.
        The samples then have directions. End the population's `z_range` where the galaxies do.
    local_rate
        Mergers per Gpc^3 per year at z = 0. It sets the injections' observing time.
    """
    if samples < 1 or not local_rate > 0:
        raise ValueError(f"samples ({samples}) and local_rate ({local_rate}) must be positive.")
    detector = detector or Detector()
    sky, noise, sampler, campaign = np.random.default_rng(random_seed).spawn(4)
    masses = Masses(population, both_masses)
    if hosts is None:
        sources = Sources(cosmology, population, masses)
    else:
        sources = HostSources(cosmology, population, hosts, weight, masses)
    truth, mergers = detect_until(events, sources.draw, detector.detect, sky)
    tables = {
        f"sim{row:0{len(str(events))}}": detector.posterior(
            detector.measure(truth, row, noise), samples, sampler
        )
        for row in range(events)
    }
    found = simulate_injections(
        cosmology,
        population,
        max(_INJECTIONS_PER_EVENT * events, 20_000) if injections is None else injections,
        detector=detector,
        both_masses=both_masses,
        years=sky.gamma(mergers) / (local_rate * sources.volume),
        random_seed=campaign,
    )
    return Catalogue(Events(tables), found, truth)
