"""What dark and bright sirens share: their kinds of events, and their selection."""

import math
from collections.abc import Mapping
from itertools import compress
from typing import Any

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import list_names
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Cone, SkyMap
from sirenppl.data.volumes import ErrorVolume, HostList
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.core import Siren
from sirenppl.likelihoods.sightlines.patches import centre_of
from sirenppl.population import Population
from sirenppl.selection import Selection, SnrCut

Localisation = Cone | SkyMap | ErrorVolume | HostList


class LocalisedSiren(Siren):
    """A likelihood of cones, maps, error volumes, lists of hosts or posterior samples."""

    def __init__(
        self,
        name: str,
        cosmology: Cosmology,
        population: Population | None,
        selection: Selection | Injections,
        observed: Any,
    ) -> None:
        if not isinstance(selection, Selection | Injections):
            raise TypeError(
                f"selection must be Injections or a model from sp.selection, got {selection!r}."
            )
        observed = _by_name(name, observed)
        super().__init__(name, cosmology, population or Population(), selection, observed)
        self._with_masses = isinstance(self.observed, Events) and self.population.mass is not None
        if self._with_masses and not isinstance(selection, Injections):
            raise TypeError("Samples with a mass model need Injections as their selection.")
        lost = [getattr(event, "lost", 0.0) for event in self.observed.values()]
        if any(lost):
            self.summaries["share_without_distance"] = lost

    def _refuse_undetectable(self, selection: Selection) -> None:
        """Refuse events that this selection, which sees only distances, does not describe."""
        summaries = {
            k: e for k, e in self.observed.items() if isinstance(e, Cone | ErrorVolume | HostList)
        }
        if isinstance(selection, SnrCut) and len(summaries) < len(self.events):
            raise TypeError(
                "SnrCut is for cones, error volumes and lists of hosts, which leave the SNR out. "
                "For maps and samples, use sp.selection.GivenDistance() or Injections."
            )
        low, high = selection.measured

        def is_missed(_: str, event: Any) -> bool:
            distance = event.distance / selection.range_towards(centre_of(event))
            snr = getattr(event, "snr", None) or math.inf
            return not low <= distance <= high or snr < selection.threshold

        missed = list(compress(summaries, each_event(is_missed, summaries)))
        if missed:
            takes = f"distances from {low:g} to {high:g} Mpc"
            takes = f"SNRs above {selection.threshold:g}" if selection.threshold else takes
            raise ValueError(
                f"{list_names(missed)} could not have been detected: the selection takes measured "
                f"{takes}. Leave those events out, or change it."
            )


def _by_name(name: str, observed: Any) -> Mapping[str, Any]:
    if isinstance(observed, Events):
        return observed
    if isinstance(observed, Localisation):
        observed = [observed]
    if isinstance(observed, list | tuple):
        observed = {f"{name}_{k}": event for k, event in enumerate(observed)}
    if not isinstance(observed, Mapping):
        raise TypeError(
            f"observed must be a list, a dict or Events, got {type(observed).__name__}."
        )
    if not observed:
        raise ValueError("There are no events.")
    if others := [str(k) for k, event in observed.items() if not isinstance(event, Localisation)]:
        raise TypeError(
            f"{list_names(others)} must be a Cone, a SkyMap, an ErrorVolume or a HostList. "
            "Give posterior samples as sp.Events."
        )
    named = {str(key): event for key, event in observed.items()}
    if len(named) < len(observed):
        raise ValueError(f"Two events have the same name among {list(observed)}.")
    return named
