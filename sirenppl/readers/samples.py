"""From one analysis's columns to an event: its samples, its prior and its spin limits."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sirenppl.data.columns import Array, Columns
from sirenppl.data.designations import designation
from sirenppl.data.events import Events, Source
from sirenppl.data.priors import DistancePrior, chosen_prior, prior_density
from sirenppl.readers import binaries
from sirenppl.readers.aliases import Given, find_roles, role_values
from sirenppl.readers.analyses import Analysis
from sirenppl.readers.declared import MassPrior
from sirenppl.readers.sampling_priors import sampling_prior, spin_reference
from sirenppl.readers.table_columns import Table, as_text, place

# No merger has been nearer than 40 Mpc, and distances in Gpc are mostly below this.
_NEAREST_MPC = 12.0


class Choices(NamedTuple):
    """The user's `label=`, `prior=` and `columns=`."""

    label: Any
    prior: Any
    columns: Given

    def labels_of(self, name: str) -> list[str]:
        label = self.label.get(name) if isinstance(self.label, Mapping) else self.label
        return [label] if isinstance(label, str) else list(label or ())

    def prior_of(self, name: str) -> Any:
        return self.prior.get(name) if isinstance(self.prior, Mapping) else self.prior


def event_of(name: str, analysis: Analysis, path: Path, choices: Choices) -> Events:
    """One event."""
    columns = find_roles(analysis.columns, choices.columns)
    if analysis.layout != "table" and not choices.columns.get("prior"):
        columns.pop("prior", None)  # In a pipeline's output, that is the prior on all parameters.
    found = role_values(analysis.columns, columns)
    refuse_peer_frame(found, choices.columns)
    table = binaries.masses_and_distance(found, analysis.columns, analysis.present)
    if getattr(columns.get("luminosity_distance"), "unit", None) is None:
        _refuse_gpc(table["luminosity_distance"], name)
    spins = binaries.spins_of(found, table)
    weights = binaries.weights_of(found, analysis.columns)
    statistics = binaries.statistics_of(found)
    if "prior" in found:
        refuse_unclaimed_weights(weights, choices.columns)
        table |= spins | {"prior": found["prior"]}
        require_own_prior(table, choices.prior_of(name))
        source = Source(str(path), analysis.label, "its own column", "")
        limits = None
    else:
        source, table["prior"] = _sampling_density(name, table, analysis, path, choices)
        limits, doubt = spin_reference(analysis, spins)
        table = binaries.in_order(table if doubt else table | spins)
        source = _noted(source, doubt and f"spins left out, as {doubt}")
    table |= statistics
    if weights is not None:
        weights = weights / weights.max()
        table = binaries.over_weights(table, weights / weights[weights > 0].mean())
        source = _noted(source, "over the samples' weights")
    return Events({name: table}, {name: source}, max_spin=limits)


def _sampling_density(
    name: str, table: Columns, analysis: Analysis, path: Path, choices: Choices
) -> tuple[Source, Array]:
    distances = table["luminosity_distance"]
    if len(distances) > 1 and np.ptp(distances) == 0:
        raise ValueError(
            f"every distance of {name!r} is {distances[0]:g} Mpc. It was held fixed and not "
            "measured, so no prior can make these samples a siren."
        )
    distance, masses, reason = sampling_prior(
        analysis, path.name, choices.prior_of(name), isinstance(choices.prior, Mapping)
    )
    described = str(distance) if isinstance(distance, DistancePrior) else "a function"
    described += "" if masses == MassPrior() else ", and uniform in chirp mass or mass ratio"
    density = prior_density(distance, distances) * masses(table["mass_1"], table["mass_2"])
    return Source(str(path), analysis.label, described, reason), density


def _noted(source: Source, note: str) -> Source:
    return source._replace(reason="; ".join(filter(None, [source.reason, note])))


def _refuse_gpc(distances: Array, name: str) -> None:
    if (median := np.median(distances)) < _NEAREST_MPC:
        raise ValueError(
            f"the distances of {name!r} are about {median:.3g}, which looks like Gpc. State their "
            "unit, as in columns={'luminosity_distance': 'distance (Gpc)'}."
        )


def refuse_peer_frame(found: Columns, given: Given) -> None:
    """gwpopulation's `mass_1` is in the source frame, and its `prior` a density in redshift."""
    is_alike = {"mass_1", "mass_ratio", "redshift", "prior"} <= found.keys()
    if is_alike and "mass_1_source" not in found and "mass_1" not in given:
        raise ValueError(
            "these look like gwpopulation's columns, whose masses are in the source frame. Read "
            "them with sp.read_prepared_events or sp.read_prepared_injections; or if they are in "
            "the detector frame, say so with columns={'mass_1': 'mass_1'}."
        )


def refuse_unclaimed_weights(weights: Array | None, given: Given) -> None:
    """Beside a `prior` column, weights may or may not have been divided into it already."""
    if weights is not None and not {"weight", "log_weight"} & given.keys():
        raise ValueError(
            "it has both a 'prior' and weights. To divide 'prior' by them, name their column with "
            "columns={'weight': ...} or 'log_weight'; if that was done, give {'weight': None}."
        )


def require_own_prior(table: Columns, choice: Any) -> None:
    """Refuse a `prior=` that differs from a table's own column."""
    if choice is not None:
        ratio = table["prior"] / prior_density(chosen_prior(choice), table["luminosity_distance"])
        if np.ptp(ratio) > 1e-3 * np.mean(ratio):
            raise ValueError(
                "it has a 'prior' column of its own, which is not the prior= that was given. Give "
                "prior= as a dict of the other events, or leave it out."
            )


def by_event(table: Table, default_name: str, given: Given) -> Iterator[tuple[str, Table]]:
    """The rows of each event that the table's `event` column names."""
    if (column := find_roles(table, given).get("event")) is None:
        if "event" not in given:
            _refuse_other_names(table)
        yield default_name, table
        return
    names = pd.Series(as_text(table[column.label]), dtype=str).str.strip()
    if (names == "").any():
        raise ValueError(f"{place(table, int((names == '').idxmax()))} has no event name.")
    alone = ~names.duplicated(keep=False)
    if alone.any() and not alone.all():
        row = int(alone.idxmax())
        raise ValueError(
            f"{place(table, row)} is the only sample of an event {names[row]!r}. "
            "Correct the name, or remove the line if it is a total."
        )
    for name, rows in names.groupby(names, sort=False).groups.items():
        lines = None if table.lines is None else table.lines[rows]
        yield str(name), Table({k: v[np.asarray(rows)] for k, v in table.items()}, lines)


def _refuse_other_names(table: Table) -> None:
    for label, column in table.items():
        if np.ndim(column) != 1 or not len(column):
            continue
        looks_like_names = "event" in label.lower() or designation(as_text(column[:1])[0])
        if looks_like_names and len(set(as_text(column))) > 1:
            raise ValueError(
                f"rename the column {label!r} to 'event' if it names events, or give "
                f"columns={{'event': {label!r}}}; if it does not, give columns={{'event': None}}."
            )
