"""Events in galaxies, as cones and maps, from a detector that measures only distance."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, Columns
from sirenppl.data.galaxies import Galaxies
from sirenppl.data.localisations import Cone, Counterpart, SkyMap
from sirenppl.population import Population
from sirenppl.selection import DistanceBin, Selection, Tabulated
from sirenppl.simulate import directions
from sirenppl.simulate.sources import HostSources, detect_until
from sirenppl.simulate.survey import least_ratio, true_over_measured
from sirenppl.simulate.universe import Seed
from sirenppl.simulate.views import blob_map, counterparts

_MOST_SCATTER = 0.3


class Localisations(NamedTuple):
    events: dict[str, Any]
    selection: Selection
    truth: Columns
    """Each event's `host` row, `ra`, `dec`, `z`, `luminosity_distance` and `measured_distance`."""

    def counterparts(
        self, sigma_z: float = 0.0, random_seed: Seed = None
    ) -> dict[str, Counterpart]:
        """Each event's host, with an absolute Gaussian error on its redshift."""
        return counterparts(self.events, self.truth, sigma_z, random_seed)


@checked_call
def localisations(
    cosmology: Cosmology,
    hosts: Galaxies,
    events: int,
    *,
    threshold: float,
    scatter: float = 0.1,
    area: float = 10.0,
    form: Literal["cone", "map"] = "cone",
    weight: Any = None,
    population: Population | None = None,
    random_seed: Seed = None,
) -> Localisations:
    """Mergers in `hosts`, whose redshifts are taken as true, until `events` are detected.

    If the hosts fill only a part of the sky, the selection that is returned has that footprint.

    Parameters
    ----------
    threshold
        An event is detected if its measured distance is between 0 and this, in Mpc.
    scatter
        The distance's error, as a fraction of the true distance for a cone, and of the measured
        one for a map.
    area
        In square degrees: of a cone, or of a map's 90% region.
    weight
        A column's name or an array.
    population
        For the rate's evolution and `z_range`.
    """
    if form not in ("cone", "map"):
        raise ValueError(f"form must be 'cone' or 'map', got {form!r}. For samples, use catalogue.")
    if not (0 < scatter <= _MOST_SCATTER and 0 < area <= directions.MAX_AREA and threshold > 0):
        raise ValueError(
            f"scatter must be within 0 to {_MOST_SCATTER}, area within 0 to "
            f"{directions.MAX_AREA:g}, and threshold positive."
        )
    rng = np.random.default_rng(random_seed)

    def detect(mergers: Columns, rng: np.random.Generator) -> Columns:
        distance = mergers["luminosity_distance"]
        if form == "cone":
            measured = rng.normal(distance, scatter * distance)
        else:
            measured = distance / true_over_measured(np.full(len(distance), scatter), rng)
        found = (measured > 0.1) & (measured < threshold)
        return {k: v[found] for k, v in (mergers | {"measured_distance": measured}).items()}

    sources = HostSources(cosmology, population or Population(), hosts, weight)
    truth, _ = detect_until(events, sources.draw, detect, rng, batch=max(50 * events, 5000))
    observe: Callable[..., Any] = _cone if form == "cone" else _map
    places = zip(truth["ra"], truth["dec"], truth["measured_distance"], strict=True)
    found = {
        f"sim{row:0{len(str(events))}}": observe(ra, dec, area, distance, scatter, rng)
        for row, (ra, dec, distance) in enumerate(places)
    }
    selection: Selection = (
        DistanceBin(0, threshold, scatter) if form == "cone" else _map_cut(threshold, scatter)
    )
    if sources.footprint:
        selection = selection.within(sources.footprint)
    return Localisations(found, selection, truth)


def _cone(ra: float, dec: float, area: float, distance: float, scatter: float, rng: Any) -> Cone:
    (ra,), (dec,) = directions.within(ra, dec, area, 1, rng)
    return Cone(ra, dec, area, distance, scatter)


def _map(ra: float, dec: float, area: float, distance: float, scatter: float, rng: Any) -> SkyMap:
    (ra,), (dec,) = directions.blurred(ra, dec, area, 1, rng)
    return blob_map(ra, dec, area, distance, scatter * distance)


def _map_cut(threshold: float, scatter: float) -> Tabulated:
    """The chance that the true distance over the measured one exceeds it over the threshold."""
    ratios: Array = np.linspace(least_ratio(scatter), 1 + 7 * scatter, 2000)
    below = cumulative_trapezoid(stats.norm.pdf(ratios, 1, scatter) / ratios, ratios, initial=0)
    return Tabulated(None, threshold * ratios, 1 - below / below[-1])
