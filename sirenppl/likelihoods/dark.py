"""Redshifts from a galaxy catalogue."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from sirenppl.cosmology import Cosmology, DistanceLadder
from sirenppl.data.calls import checked_call, list_names, require_type
from sirenppl.data.columns import Array
from sirenppl.data.injections import Injections
from sirenppl.data.localisations import Cone
from sirenppl.data.volumes import HostList
from sirenppl.hosts.hosts import Hosts
from sirenppl.likelihoods.blame import each_event
from sirenppl.likelihoods.host_table import CatalogueTable
from sirenppl.likelihoods.layers import Layer, layers_of
from sirenppl.likelihoods.localised import LocalisedSiren
from sirenppl.likelihoods.ops.weighted_sums import Factors
from sirenppl.likelihoods.sampled import SampledSums
from sirenppl.likelihoods.sightlines import lists
from sirenppl.likelihoods.sightlines.lines import Line
from sirenppl.likelihoods.sightlines.patches import patch_of, statistic_gain
from sirenppl.likelihoods.sightlines.ranking import host_probabilities
from sirenppl.likelihoods.sightlines.reduction import Reduction
from sirenppl.likelihoods.sightlines.sums import SightlineSums
from sirenppl.numerics.evaluation import interpret
from sirenppl.numerics.parameters import Tensor, fixed_value
from sirenppl.population import Population
from sirenppl.selection import Ignored, Selection

_CURVE_NODES = 64
_RANKING_DRAWS = 400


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
        A model from `sp.selection`, or `Injections`, which need a mass model.
    observed
        A list or a dict of `Cone`, `SkyMap` and `ErrorVolume`, or of `HostList`; or `Events` with
        `ra` and `dec`.
    """

    _hosts: Hosts | None = None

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
            self._sum_lists(self._detection(selection, cosmology))
            return
        require_type("hosts", hosts, Hosts)
        self._hosts = None if hosts.is_empty else hosts
        self.has_modes = not hosts.is_empty
        ladder = cosmology.ladder(max(self.population.z_range[1], hosts.z_range[1]))
        if self._with_masses:
            self._sum_samples(cosmology, ladder, selection)
        else:
            self._sum_lines(ladder, self._detection(selection, cosmology))
        z = np.linspace(0, hosts.z_range[1], _CURVE_NODES)
        self._add_curve("completeness", "host_z", z, hosts.completeness(z))
        self.summaries |= {
            "galaxies": len(hosts.galaxies),
            "galaxies_left_out": "; ".join(f"{n:,} {why}" for why, n in hosts.left_out.items()),
            "fiducial_Om0": hosts.fiducial.Om0,
        }

    def host_probabilities(self, event: str, idata: xr.DataTree) -> pd.DataFrame:
        """The galaxies in an event's directions, from the likeliest host down.

        The index is the row in the catalogue, and the column `probability` is averaged over the
        posterior. It adds up to the probability that the host is in the catalogue.
        """
        if event not in self.events:
            raise ValueError(f"There is no event {event!r}, only {list_names(self.events)}.")
        if self._hosts is None:
            raise ValueError("Hosts are ranked in fits that have a catalogue.")
        index = self.events.index(event)
        if sums := self.sums:
            assert self._table
            tables = _at_draws(sums.sample_factors[1:], idata)
            factors = Factors(self._table.shared.get_value(borrow=True), *tables)
            points = sums.samples.by_segment()[index]
            rows, probabilities = self._table.host_probabilities(
                self.observed[event], points, factors
            )
        else:
            lines = self.sightlines
            assert lines
            log_factor = lines.log_rate - lines.log_evidence[index]
            densities = [log_factor + pt.log(k.coefficient) for k in lines.layers if k.is_catalogue]
            rows, probabilities = host_probabilities(
                patch_of(self.observed[event], self._selection),
                self._reduction,
                lines.ladder.z,
                *_at_draws([lines.ladder.log_distances, pt.stack(densities)], idata),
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

    def _sum_lines(self, ladder: DistanceLadder, selection: Selection) -> None:
        layers = layers_of(self._hosts, ladder)
        reduction = Reduction(self._hosts, layers, self.population.z_range, selection.width)
        has_only_cones = all(isinstance(event, Cone) for event in self.observed.values())
        whole_sky = [] if has_only_cones and reduction.is_conditional else [reduction.whole_sky()]
        reduced = each_event(
            lambda _, event: reduction.reduce(patch_of(event, selection)), self.observed
        )
        self._refuse_barren([k for k, r in zip(self.events, reduced, strict=True) if r.is_barren])
        sums = SightlineSums(self.name, ladder, self.population, layers, [r.lines for r in reduced])
        if stranded := [self.events[k] for k in sums.unreachable()]:
            raise ValueError(
                f"No host is possible for {list_names(stranded)}: none lies at the measured "
                "distance and within z_range, in any cosmology that the priors allow. Check the "
                "units, or declare the catalogue's completeness."
            )
        # Cones have a beta each, and all other events share the last.
        own = np.array([r.region is not None for r in reduced])
        regions = [r.region for r in reduced if r.region] + whole_sky
        index = np.where(own, np.cumsum(own) - 1, len(regions) - 1)
        log_selection = sums.log_selection(selection, reduction, regions, index)
        self._observe(sums.log_evidence, log_selection, sums.is_valid)
        self.summaries["in_catalogue"] = sums.in_catalogue
        self.sightlines, self._reduction, self._selection = sums, reduction, selection

    def _sum_lists(self, selection: Selection) -> None:
        """Without a selection nothing is normalised, as in the conventional form."""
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
            log_norm = sums.log_uniform_selection(selection) - log_volumes
        self._observe(sums.log_evidence, log_norm, sums.is_valid)

    def _sum_samples(self, cosmology: Cosmology, ladder: DistanceLadder, injections: Any) -> None:
        events: Any = self.observed
        table = CatalogueTable(self.name, events, self._hosts, ladder) if self._hosts else None
        sums = SampledSums(self.name, cosmology, self.population, events, injections, table)
        self._table = table
        if table:
            self._refuse_barren(sorted(table.without_galaxies))
            sums.is_valid &= pt.all(pt.stack([layer.coefficient for layer in table.layers]) >= 0)
            catalogued = np.array([1, *(layer.is_catalogue for layer in table.layers)])
            factors = sums.sample_factors._replace(layers=sums.sample_factors.layers * catalogued)
            self.summaries["in_catalogue"] = sums.samples.sums(factors) / sums.evidence
        self._observe_samples(sums)

    def _refuse_barren(self, events: list[str]) -> None:
        hosts = self._hosts
        holds_all = hosts and (
            hosts.is_complete or (hosts.is_constant and fixed_value(hosts.fraction) == 1)
        )
        if events and holds_all:
            raise ValueError(
                f"No host is possible for {list_names(events)}: the catalogue is declared "
                "complete, but has no galaxy with weight in those directions. Declare its "
                "completeness or its footprint."
            )


def _at_draws(tensors: Sequence[Tensor], idata: xr.DataTree) -> list[Array]:
    """The tensors' values at some of the result's draws, with one row for each."""
    draws = idata["posterior"].to_dataset().stack(sample=("chain", "draw"))
    used = pm.pytensorf.rvs_in_graph(tensors)
    inputs = [rv for rv in used if rv.name in draws]
    if len(inputs) < len(used):
        raise ValueError(f"The result has no draws of {list(used - set(inputs))}.")
    draws = draws.isel(sample=slice(None, None, -(-draws.sizes["sample"] // _RANKING_DRAWS)))
    evaluate, values = interpret(inputs, list(tensors)), [draws[rv.name].values for rv in inputs]
    tables = [evaluate(*(v[..., k] for v in values)) for k in range(draws.sizes["sample"])]
    return list(map(np.array, zip(*tables, strict=True)))
