"""Redshifts from a galaxy catalogue."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import xarray as xr

from sirenppl.cosmology import Cosmology, DistanceLadder
from sirenppl.data.calls import checked_call, list_names, require_type
from sirenppl.data.digests import digest
from sirenppl.data.injections import Injections
from sirenppl.data.volumes import HostList
from sirenppl.hosts import extent
from sirenppl.hosts.hosts import Hosts
from sirenppl.likelihoods import directions, mass_selection, results
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.core import RedshiftEdge
from sirenppl.likelihoods.host_table import CatalogueTable
from sirenppl.likelihoods.layers import Layer, refuse_barren
from sirenppl.likelihoods.localised import LocalisedSiren
from sirenppl.likelihoods.ops.weighted_sums import Factors
from sirenppl.likelihoods.sampled import SampledSums
from sirenppl.likelihoods.sightlines import lists
from sirenppl.likelihoods.sightlines.catalogue import CatalogueSums
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.patches import patch_of, statistic_gain
from sirenppl.likelihoods.sightlines.ranking import host_probabilities
from sirenppl.likelihoods.sightlines.sums import SightlineSums
from sirenppl.numerics.threads import one_at_a_time
from sirenppl.population import Population
from sirenppl.selection import GivenDistance, Ignored, Selection

_CURVE_NODES = 64
# Too few galaxies just beyond the events also push them inwards.
_DEPTH_OVER_EVENTS = 1.25


class DarkSiren(LocalisedSiren):
    """The likelihood of events whose hosts are among a catalogue's galaxies and its missing ones.

    It adds to the model the observed variable `name`, with one term per event, and the curve
    `<name>_completeness`. With masses it also adds what `SpectralSiren` does.

    Parameters
    ----------
    hosts
        None for ready lists of hosts.
    population
        The rate's evolution, which is constant by default. With a mass model and `Events`, the
        masses are fitted too.
    selection
        A model from `sp.selection`, or `Injections`, which need a mass model. For events without
        masses, one that depends on the masses is taken as `selection.GivenDistance`. If the
        events were chosen by direction, give `selection.within(footprint)`.
    observed
        A list or a dict of `Cone`, `SkyMap` and `ErrorVolume`, or of `HostList`; or `Events` with
        `ra` and `dec`. With a mass model, some events may lack those.
    """

    _hosts: Hosts | None = None
    _lines: CatalogueSums | None = None

    @one_at_a_time
    @checked_call
    def __init__(
        self,
        name: str,
        cosmology: Cosmology,
        hosts: Hosts | None,
        population: Population | None = None,
        *,
        selection: Selection | Injections,
        observed: Any,
    ) -> None:
        super().__init__(name, cosmology, population, selection, observed)
        is_list = [isinstance(event, HostList) for event in self.observed.values()]
        if any(is_list) or hosts is None:
            if not all(is_list) or hosts is not None:
                raise TypeError(
                    "Lists of hosts take hosts=None, and all other events take sp.Hosts. Give each "
                    "kind a DarkSiren of its own."
                )
            self._sum_lists(selection)
            return
        require_type("hosts", hosts, Hosts)
        self._hosts = None if hosts.is_empty else hosts
        self.has_modes = not hosts.is_empty
        ladder = cosmology.ladder(max(self.population.z_range[1], hosts.z_range[1]))
        if self._with_masses:
            self._sum_samples(cosmology, ladder, selection)
        else:
            self._sum_lines(ladder, selection)
        z = np.linspace(0, hosts.z_range[1], _CURVE_NODES)
        self._add_curve("completeness", "host_z", z, hosts.completeness(z))
        self.summaries |= {
            "galaxies": len(hosts.galaxies),
            "galaxies_left_out": "; ".join(f"{n:,} {why}" for why, n in hosts.left_out.items()),
            "fiducial_Om0": hosts.fiducial.Om0,
        }
        if self._hosts:
            share, cause = hosts.unexpected_loss
            self.summaries |= {"unexpected_loss": share, "unexpected_loss_cause": cause}
            self.summaries["redshift_prior"] = "{:.4g} to {:.4g}".format(*hosts.sample.support)

    @one_at_a_time
    def host_probabilities(self, event: str, idata: xr.DataTree) -> pd.DataFrame:
        """The galaxies in an event's directions, from the likeliest host down.

        The index is the row in the catalogue, and the column `probability` is averaged over the
        posterior. It adds up to the probability that the host is in the catalogue.
        """
        if event not in self.events:
            raise ValueError(f"There is no event {event!r}, only {list_names(self.events)}.")
        if self._hosts is None:
            raise ValueError("Hosts are ranked in fits that have a catalogue.")
        if isinstance(data := self.observed[event], dict) and "ra" not in data:
            raise ValueError(f"The samples of {event!r} have no directions, so no hosts to rank.")
        results.require_fit_of(self, idata)
        index = self.events.index(event)
        if sums := self.sums:
            assert self._table
            tables = results.at_draws(sums.sample_factors[1:], idata)
            factors = Factors(self._table.shared.get_value(borrow=True), *tables)
            points = sums.samples.by_segment()[index]
            rows, probabilities = self._table.host_probabilities(
                self.observed[event], points, factors
            )
        else:
            assert self._lines
            lines = self._lines.sums
            log_factor = lines.log_rate - lines.log_evidence[index]
            densities = [log_factor + pt.log(k.coefficient) for k in lines.layers if k.is_catalogue]
            rows, probabilities = host_probabilities(
                patch_of(self.observed[event], self._lines.selection),
                self._lines.reduction,
                lines.ladder.z,
                *results.at_draws([lines.ladder.log_distances, pt.stack(densities)], idata),
            )
        columns = {k: v[rows] for k, v in self._hosts.galaxies.table.items() if v.ndim == 1}
        table = pd.DataFrame(columns | {"probability": probabilities}, index=rows)
        return table.sort_values("probability", ascending=False)

    def inputs(self) -> dict[str, Any]:
        hosts = self._hosts
        return super().inputs() | {
            "hosts": repr(hosts),
            "hosts_hash": hosts.digest if hosts else "",
        }

    def redshift_edges(self) -> list[RedshiftEdge]:
        edges = super().redshift_edges()
        if self._complete_to is None:
            return edges
        return [*edges, RedshiftEdge("the end of the complete catalogue", self._complete_to, True)]

    @cached_property
    def _complete_to(self) -> float | None:
        """The redshift at which a catalogue ends that is declared complete."""
        if not (self._hosts and self._hosts.is_complete):
            return None
        z, sigma, *_ = self._hosts.sample.redshifts
        return min(self._hosts.z_range[1], extent.own_z_range(z, sigma)[1])

    def summaries_given(self, depth: float) -> dict[str, Any]:
        if not (hosts := self._hosts) or self._complete_to is None:
            return {}
        depth = min(_DEPTH_OVER_EVENTS * depth, self._complete_to)
        near, far, _ = hosts.counts_in_halves(depth, depth)
        return {"near_galaxies": near, "far_galaxies": far, "depth_of_events": depth}

    @property
    def _is_given_distance(self) -> bool:
        return self._lines is not None and isinstance(self._lines.selection, GivenDistance)

    def _measure(self) -> str:
        return "direction given distance" if self._is_given_distance else super()._measure()

    def _selection_digest(self) -> str:
        if self._is_given_distance:  # Only its response across the sky is left in the terms.
            return digest(self.selection.footprint, getattr(self.selection, "sensitivity", None))
        return super()._selection_digest()

    def _sum_lines(self, ladder: DistanceLadder, selection: Selection | Injections) -> None:
        if isinstance(selection, Selection):
            self._refuse_undetectable(selection)
        self._lines = lines = CatalogueSums(
            self.name, ladder, self.population, self._hosts, selection, self.observed
        )
        self.sightlines = lines.sums
        self.summaries |= lines.summaries
        self._observe(lines.log_terms, 0.0, lines.sums.is_valid)

    def _sum_lists(self, selection: Selection | Injections) -> None:
        """Without a selection nothing is normalised, as in the conventional form."""
        if isinstance(selection, Injections) or mass_selection.depends_on_masses(selection):
            raise TypeError(
                "Lists of hosts have no masses and no directions, so their selection must depend "
                "on the distance alone, as sp.selection.SnrCut does."
            )
        self._refuse_undetectable(selection)
        self.has_modes, is_conventional = True, isinstance(selection, Ignored)
        events, z_range = self.observed, self.population.z_range
        ladder = self.cosmology.ladder(max(z_range[1], *(e.z_range[1] for e in events.values())))
        lists.refuse_wider_priors(events, ladder)

        def lines(_: str, event: HostList) -> list[Line]:
            gain = statistic_gain(event, selection)
            return [lists.list_line(event, z_range, gain, flat=is_conventional)]

        layers = [Layer("catalogue", 0, pt.constant(1.0))]
        sums = SightlineSums(self.name, ladder, self.population, layers, each_event(lines, events))
        self.sightlines, log_norm = sums, 0.0
        if not is_conventional:
            log_volumes = lists.log_box_volumes(self.name, events, ladder)
            log_norm = sums.log_uniform_selection(selection, [1.0] * len(events)) - log_volumes
        self._observe(sums.log_evidence, log_norm, sums.is_valid)

    def _sum_samples(self, cosmology: Cosmology, ladder: DistanceLadder, injections: Any) -> None:
        events: Any = self.observed
        table = None
        if self._hosts:
            zones, found = directions.zones_of(events.values(), injections, self._hosts)
            self.summaries |= found
            table = CatalogueTable(self.name, events, self._hosts, ladder, zones)
        sums = SampledSums(self.name, cosmology, self.population, events, injections, table)
        self._table = table
        if table:
            refuse_barren(sorted(table.without_galaxies), self._hosts)
            sums.is_valid &= pt.all(pt.stack([layer.coefficient for layer in table.layers]) >= 0)
            catalogued = np.array([1, *(layer.is_catalogue for layer in table.layers)])
            factors = sums.sample_factors._replace(layers=sums.sample_factors.layers * catalogued)
            self.summaries["in_catalogue"] = sums.samples.sums(factors) / sums.evidence
        self._observe_samples(sums)
