"""Z_i and beta of dark sirens without masses, from a catalogue and a selection."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from sirenppl.cosmology import DistanceLadder
from sirenppl.data.calls import list_names
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Cone
from sirenppl.hosts.hosts import Hosts
from sirenppl.hosts.sky_zones import SkyZones
from sirenppl.likelihoods import directions, mass_selection
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.layers import layers_of, refuse_barren
from sirenppl.likelihoods.sightlines.isotropic import IsotropicLines
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.patches import patch_of
from sirenppl.likelihoods.sightlines.reduction import Reduced, Reduction
from sirenppl.likelihoods.sightlines.sums import SightlineSums
from sirenppl.population import Population
from sirenppl.selection import GivenDistance, Ignored, Selection, SnrCut

_WIDEST_UNEVEN_SCATTER = 0.15
_OUTSIDE_CONE = 0.1
"""A real search's cone is a credible region, usually of 90%."""


class CatalogueSums:
    """The sums along the events' lines of sight.

    Attributes
    ----------
    selection
        The one that is applied. It is `GivenDistance` if the given one depends on the masses.
    sums, log_terms
        Those of Z_i, and each event's term in ln L.
    summaries
        What a result's diagnostics record.
    """

    def __init__(
        self,
        name: str,
        ladder: DistanceLadder,
        population: Population,
        hosts: Hosts | None,
        given: Selection | Injections,
        events: Mapping[str, Any],
    ) -> None:
        self._name = name
        self._ladder = ladder
        self._population = population
        self._hosts = hosts
        self._given = given
        self._events = events
        self.summaries: dict[str, Any] = {}
        cones = [event for event in events.values() if isinstance(event, Cone)]
        if isinstance(given, Injections) or mass_selection.depends_on_masses(given):
            self.selection: Selection = mass_selection.given_distance(given, population)
            beta_per_cone = False
        else:
            _refuse_uneven_cones(cones, given)
            self.selection = given
            # A cone whose area follows its event's SNR is no fixed field that beta could be given.
            beta_per_cone = len({cone.area for cone in cones}) == 1
        layers = layers_of(hosts, ladder)
        self.reduction = Reduction(hosts, layers, population.z_range, self.selection, beta_per_cone)
        if hosts and not self.reduction.cone_is_footprint:
            self.reduction.totals()  # Once, before the threads would each ask for it.
        if isinstance(self.selection, GivenDistance):
            self._sum_given_distance(self.selection.mass_slope)
        else:
            self._sum_under_selection()
        self.summaries["in_catalogue"] = self.sums.in_catalogue

    def _sum_under_selection(self) -> None:
        """Cones of one area have a beta each, and all other events share one."""
        reduction = self.reduction
        others = [
            event
            for event in self._events.values()
            if not (reduction.beta_per_cone and isinstance(event, Cone))
        ]
        zones = self._zones(others)
        shared = [reduction.sky_regions(zones)] if others else []
        reduced = each_event(
            lambda _, event: reduction.reduce(patch_of(event, self.selection)), self._events
        )
        self.sums = self._checked_sums(reduced, mass_slope=0.0)
        has_own = np.array([r.region is not None for r in reduced])
        groups = [[r.region] for r in reduced if r.region] + shared
        index = np.where(has_own, np.cumsum(has_own) - 1, len(groups) - 1)
        log_beta = self.sums.log_selection(self.selection, reduction, groups, index)
        self.log_terms = self.sums.log_evidence - log_beta

    def _sum_given_distance(self, mass_slope: float) -> None:
        """Each event's beta is its own Z_i, for the hosts' mean over the sky."""
        zones = self._zones(self._events.values())
        isotropic = IsotropicLines(self.reduction, zones)

        def reduce(_: str, event: Any) -> tuple[Reduced, list[Line]]:
            patch = patch_of(event, self.selection)
            return self.reduction.reduce(patch), isotropic.of(patch)

        reduced, averaged = zip(*each_event(reduce, self._events), strict=True)
        self.sums = self._checked_sums(reduced, mass_slope)
        log_beta = self._sums(f"{self._name}_isotropic", averaged, mass_slope).log_evidence
        self.log_terms = self.sums.log_evidence - log_beta
        cones = np.flatnonzero([isinstance(event, Cone) for event in self._events.values()])
        if cones.size:
            # Where the catalogue is complete, a cone that misses its host would rule out the truth.
            inside = (1 - _OUTSIDE_CONE) * pt.exp(self.log_terms[cones])
            mixed = pt.log(inside + _OUTSIDE_CONE / zones.sky_fraction)
            self.log_terms = self.log_terms[cones].set(mixed)
        is_heavy = mass_selection.has_black_holes(self._given, self._population)
        self.summaries["mass_slope"] = mass_slope
        self.summaries["mass_prior_shift"] = mass_selection.MASS_PRIOR_SHIFT * is_heavy

    def _zones(self, events: Iterable[Any]) -> SkyZones:
        zones, found = directions.zones_of(events, self._given, self._hosts)
        self.summaries |= found
        return zones

    def _sums(self, name: str, lines: Sequence[list[Line]], mass_slope: float) -> SightlineSums:
        layers = self.reduction.layers
        return SightlineSums(name, self._ladder, self._population, layers, lines, mass_slope)

    def _checked_sums(self, reduced: Sequence[Reduced], mass_slope: float) -> SightlineSums:
        names = list(self._events)
        refuse_barren([k for k, r in zip(names, reduced, strict=True) if r.is_barren], self._hosts)
        sums = self._sums(self._name, [r.lines for r in reduced], mass_slope)
        if stranded := [names[k] for k in sums.unreachable()]:
            raise ValueError(
                f"No host is possible for {list_names(stranded)}: none lies at the measured "
                "distance and within z_range, in any cosmology that the priors allow. Check the "
                "units, or declare the catalogue's completeness."
            )
        return sums


def _refuse_uneven_cones(cones: list[Cone], selection: Selection) -> None:
    """A wide cone's likelihood has a far tail, which beta must hold with the same scatter."""
    scatters = [cone.scatter for cone in cones]
    is_uneven = len(set(scatters)) > 1 and max(scatters) > _WIDEST_UNEVEN_SCATTER
    if is_uneven and not isinstance(selection, Ignored | SnrCut):
        raise ValueError(
            f"The cones' distance errors run from {min(scatters):.0%} to {max(scatters):.0%}, "
            "as when they follow the SNR. No selection in distance alone describes those, and "
            "H0 would come out low. Use sp.selection.GivenDistance()."
        )
