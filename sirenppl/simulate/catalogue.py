"""A catalogue of events with the injections that match it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Columns
from sirenppl.data.events import Events
from sirenppl.data.footprints import sky_mean
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Cone, Counterpart, SkyMap
from sirenppl.population import Population
from sirenppl.simulate import views
from sirenppl.simulate.detector import Detector
from sirenppl.simulate.injections import injections as simulate_injections
from sirenppl.simulate.sources import HostSources, Masses, Sources, detect_until
from sirenppl.simulate.universe import Seed

_INJECTIONS_PER_EVENT = 400


class Catalogue(NamedTuple):
    events: Events
    injections: Injections
    truth: Columns
    """Each event's detector-frame masses, distance, `z`, `orientation` and observed `snr`;
    and with hosts, its `host` row, `ra`, `dec`, `measured_ra`, `measured_dec` and `sky_area`."""

    def maps(self) -> dict[str, SkyMap]:
        """The same detections as sky maps, which leave the masses out."""
        return self._viewed(views.as_map)

    def cones(self) -> dict[str, Cone]:
        """The same detections as cones that hold 99% of the probability."""
        return self._viewed(views.as_cone)

    def counterparts(
        self, sigma_z: float = 0.0, random_seed: Seed = None
    ) -> dict[str, Counterpart]:
        """Each event's host, with an absolute Gaussian error on its redshift."""
        self._require_hosts()
        return views.counterparts(self.events, self.truth, sigma_z, random_seed)

    def _viewed[T](self, view: Callable[[Columns, float, float, float], T]) -> dict[str, T]:
        self._require_hosts()
        places = zip(
            *(self.truth[k] for k in ("measured_ra", "measured_dec", "sky_area")), strict=True
        )
        pairs = zip(self.events.items(), places, strict=True)
        return {name: view(samples, *place) for (name, samples), place in pairs}

    def _require_hosts(self) -> None:
        if "host" not in self.truth:
            raise ValueError("These events have no directions: simulate them with hosts=.")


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
        If they fill only a part of the sky, the injections have that footprint.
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
    names = [f"sim{row:0{len(str(events))}}" for row in range(events)]
    measured = [detector.measure(truth, row, noise) for row in range(events)]
    tables = [detector.posterior(data, samples, sampler) for data in measured]
    footprint = getattr(sources, "footprint", None)
    volume = sources.volume * (sky_mean(footprint) if footprint else 1)
    found = simulate_injections(
        cosmology,
        population,
        max(_INJECTIONS_PER_EVENT * events, 20_000) if injections is None else injections,
        detector=detector,
        both_masses=both_masses,
        years=sky.gamma(mergers) / (local_rate * volume),
        random_seed=campaign,
    )
    if hosts is not None:
        truth["measured_ra"], truth["measured_dec"] = np.transpose([m.direction for m in measured])
        truth["sky_area"] = detector.area_at(truth["snr"])
    observed = Events(
        dict(zip(names, tables, strict=True)),
        snr=dict(zip(names, truth["snr"], strict=True)),
        threshold=found.threshold,
    )
    return Catalogue(observed, found.within(footprint) if footprint else found, truth)
