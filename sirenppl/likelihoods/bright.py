"""Redshifts from counterparts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call, list_names, require_type
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Counterpart
from sirenppl.data.volumes import HostList
from sirenppl.hosts.cells import cell_edges, redshifts_at, two_point_rule
from sirenppl.hosts.weighting import gaussian_moments
from sirenppl.likelihoods import mass_selection
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.host_table import counterpart_table
from sirenppl.likelihoods.layers import layers_of
from sirenppl.likelihoods.localised import LocalisedSiren
from sirenppl.likelihoods.sampled import SampledSums, wall_foot
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.patches import profile_towards
from sirenppl.likelihoods.sightlines.recovered import Recovered
from sirenppl.likelihoods.sightlines.sums import SightlineSums
from sirenppl.likelihoods.smoothing import towards
from sirenppl.numerics.threads import one_at_a_time
from sirenppl.population import Population
from sirenppl.selection import GivenDistance, Selection


class BrightSiren(LocalisedSiren):
    """The likelihood of events whose hosts are known, given those hosts' directions.

    Every detected event is taken to have its counterpart found. The other parameters are those of
    `DarkSiren`.

    Parameters
    ----------
    counterparts
        A `Counterpart` for each event's name.
    """

    @one_at_a_time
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
            self._sum_lines(cosmology, self._detection(selection))

    def _data_of(self, event: str) -> Any:
        return super()._data_of(event), self._counterparts[event]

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

    def _detection(self, selection: Selection | Injections) -> Selection:
        """The selection as a detection probability.

        It may depend on the masses: at a known redshift, leaving them out costs Z_i a constant.
        """
        if isinstance(selection, GivenDistance):
            raise TypeError(
                "GivenDistance is for dark sirens. Give a BrightSiren Injections with a mass "
                "model, or a horizon such as sp.selection.DistanceCut."
            )
        if mass_selection.depends_on_masses(selection):
            self._refuse_beyond_maps(selection)
        if isinstance(selection, Selection):
            self._refuse_undetectable(selection)
            return selection
        found = Recovered(self.name, selection, self.cosmology, self.population)
        self.summaries["effective_injections"] = found.effective_count
        self.summaries["fewest_allowed_injections"] = wall_foot(len(self.events))
        return found

    def _refuse_beyond_maps(self, selection: Selection | Injections) -> None:
        distance, error = self.measured_distances.T
        hosts = [self._counterparts[event] for event in self.events]
        errors = np.hypot(error / distance, [host.sigma_z / host.z for host in hosts])
        precision = np.sum(errors**-2.0) ** -0.5
        is_too_precise = precision < mass_selection.NARROWEST_WITHOUT_MASSES
        if is_too_precise and mass_selection.has_black_holes(selection, self.population):
            raise ValueError(
                f"These {len(self.events)} events measure distances to {precision:.1%}. Without "
                "their masses, black holes' distances keep the mass prior of their analysis, "
                f"which allows {mass_selection.NARROWEST_WITHOUT_MASSES:.1%} at best. Give "
                "posterior samples as sp.Events, with a mass model and Injections."
            )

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
        counterparts = {event: self._counterparts[event] for event in self.events}
        ranges = each_event(lambda _, host: selection.range_towards(host.direction), counterparts)
        log_selection = sums.log_uniform_selection(selection, ranges)
        self._observe(sums.log_evidence, log_selection, sums.is_valid)

    def _sum_samples(self, cosmology: Cosmology, injections: Any) -> None:
        tables = each_event(
            lambda event, samples: towards(samples, self._counterparts[event].direction),
            self.observed,
        )
        limits = getattr(self.observed, "max_spin", None)
        events = Events(dict(zip(self.events, tables, strict=True)), max_spin=limits)
        hosts = counterpart_table(self.name, events, self._counterparts)
        self._observe_samples(
            SampledSums(self.name, cosmology, self.population, events, injections, hosts)
        )
