"""Redshifts from counterparts."""

from collections.abc import Mapping
from typing import Any

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call, list_names, require_type
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Counterpart
from sirenppl.data.volumes import HostList
from sirenppl.hosts.cells import cell_edges, redshifts_at, two_point_rule
from sirenppl.hosts.weighting import gaussian_moments
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.host_table import counterpart_table
from sirenppl.likelihoods.layers import layers_of
from sirenppl.likelihoods.localised import LocalisedSiren
from sirenppl.likelihoods.sampled import SampledSums
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.patches import profile_towards
from sirenppl.likelihoods.sightlines.sums import SightlineSums
from sirenppl.likelihoods.smoothing import towards
from sirenppl.population import Population
from sirenppl.selection import Selection


class BrightSiren(LocalisedSiren):
    """The likelihood of events whose hosts are known, given those hosts' directions.

    Every detected event is taken to have its counterpart found. The other parameters are those of
    `DarkSiren`.

    Parameters
    ----------
    counterparts
        A `Counterpart` for each event's name.
    """

    @checked_call
    def __init__(
        self,
        name: str,
        cosmology: Cosmology,
        counterparts: Mapping[str, Counterpart],
        population: Population | None = None,
        *,
        selection: Selection | Injections,
        observed: Any,
    ) -> None:
        if not isinstance(counterparts, Mapping):
            raise TypeError("counterparts must be a dict from event names to sp.Counterpart.")
        self._counterparts = {str(event): value for event, value in counterparts.items()}
        if isinstance(observed, list | tuple):
            raise TypeError("observed must be a dict or Events, whose names match counterparts.")
        super().__init__(name, cosmology, population, selection, observed)
        if any(isinstance(event, HostList) for event in self.observed.values()):
            raise TypeError("A list of hosts belongs in a DarkSiren.")
        self._match_counterparts()
        if self._with_masses:
            self._sum_samples(cosmology, selection)
        else:
            self._sum_lines(cosmology, self._detection(selection, cosmology))

    def _data_of(self, event: str) -> Any:
        return self.observed[event], self._counterparts[event]

    def _measure(self) -> str:
        return f"{super()._measure()} and counterpart"

    def _match_counterparts(self) -> None:
        if unmatched := sorted(set(self.events) ^ set(self._counterparts)):
            raise ValueError(
                f"Each event needs one counterpart, but {list_names(unmatched)} is only in "
                "`observed` or only in `counterparts`."
            )
        low, high = self.population.z_range
        for event, counterpart in self._counterparts.items():
            require_type(f"The counterpart of {event}", counterpart, Counterpart)
            if not low - 5 * counterpart.sigma_z <= counterpart.z <= high + 5 * counterpart.sigma_z:
                raise ValueError(f"The counterpart of {event} lies outside z_range {low, high}.")

    def _sum_lines(self, cosmology: Cosmology, selection: Selection) -> None:
        z_range = self.population.z_range
        ladder = cosmology.ladder(z_range[1])
        layers = layers_of(None, ladder)

        def lines(event: str, localisation: Any) -> list[Line]:
            counterpart = self._counterparts[event]
            log_distance, log_profile, step = profile_towards(localisation, counterpart, selection)
            edges = cell_edges(step, *z_range)
            moments = gaussian_moments(counterpart.z, counterpart.sigma_z, 1, edges)
            positions, weights = two_point_rule(moments)
            z = redshifts_at(edges, positions).ravel()
            return [Line.sharing(z, weights.ravel(), log_profile, log_distance)]

        by_event = each_event(lines, self.observed)
        self.sightlines = sums = SightlineSums(self.name, ladder, self.population, layers, by_event)
        self._observe(sums.log_evidence, sums.log_uniform_selection(selection), sums.is_valid)

    def _sum_samples(self, cosmology: Cosmology, injections: Any) -> None:
        tables = each_event(
            lambda event, samples: towards(samples, self._counterparts[event].direction),
            self.observed,
        )
        events = Events(dict(zip(self.events, tables, strict=True)))
        hosts = counterpart_table(self.name, events, self._counterparts)
        self._observe_samples(
            SampledSums(self.name, cosmology, self.population, events, injections, hosts)
        )
