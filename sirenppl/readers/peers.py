"""Events and injections that were prepared for gwpopulation, icarogw, gwcosmo or CHIMERA."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Columns
from sirenppl.data.cuts import cut_injections
from sirenppl.data.events import Events, Source, joined
from sirenppl.data.injections import Injections
from sirenppl.data.priors import (
    PriorChoice,
    chosen_prior,
    prior_density,
)
from sirenppl.data.spins import SPINS
from sirenppl.data.thresholds import Threshold, checked_threshold
from sirenppl.readers import peer_frames, peer_layouts
from sirenppl.readers.analyses import read_json
from sirenppl.readers.events import read_files
from sirenppl.readers.files import blamed_on
from sirenppl.readers.injections import settled_options
from sirenppl.readers.peer_layouts import Peer
from sirenppl.readers.samples import Choices, require_own_prior

_GWCOSMO_PRIORS = {
    "m1d_m2d_uniform_dL_square_PE_priors": "euclidean",
    "m1d_m2d_uniform_dL_uniform_merger_rate_in_source_comoving_frame_PE_priors": "source_frame",
}


@checked_call
def read_prepared_events(
    data: Any,
    program: str,
    *,
    names: Sequence[str] | None = None,
    density_in: Sequence[str] | None = None,
    prior: PriorChoice | None = None,
    cosmology: str | None = None,
) -> Events:
    """Take posterior samples that were prepared for another program. Nothing is unpickled.

    Parameters
    ----------
    data
        An HDF5 file; a list or a dict of tables; arrays of shape (event, sample); icarogw's
        `posterior_samples_catalog`; CHIMERA's `theta_pe_det`; or gwcosmo's JSON list of files.
    program
        "gwpopulation", "icarogw", "gwcosmo" or "CHIMERA".
    names
        The events' names, for data that have none.
    density_in
        The columns that the prior is a density in, under the program's names. It is asked for
        where the columns leave a doubt.
    prior
        The distance prior of samples that have no prior column, as in `read_events`.
    cosmology
        That in which redshifts were derived from distances, by default "Planck15_LAL".

    Examples
    --------
    >>> samples = {"m1det": [[36, 38]], "m2det": [[29, 30]], "dL": [[0.4, 0.5]]}
    >>> events = read_prepared_events(samples, "CHIMERA", names=["GW150914"], prior="euclidean")
    >>> events["GW150914"]["luminosity_distance"]
    array([400., 500.])
    """
    peer = peer_layouts.peer_named(program)
    origin = _origin(data, peer)
    if peer.name == "gwcosmo":
        if names or density_in or cosmology:
            raise ValueError("Of gwcosmo's events, only prior= can be given.")
        return _gwcosmo_events(data, prior)
    parts = []
    with blamed_on(origin):
        for name, columns in _named(peer_layouts.event_columns(data, peer), names).items():
            with blamed_on(f"event {name!r}"):
                parts.append(_event(name, columns, peer, density_in, prior, cosmology, origin))
        return joined(parts)


@checked_call
def read_prepared_injections(
    data: Any,
    program: str,
    *,
    far: float | None = None,
    snr: float | None = None,
    total: float | None = None,
    years: float | None = None,
    density_in: Sequence[str] | None = None,
    max_spin: float | None = None,
    cosmology: str | None = None,
) -> Injections:
    """Take injections that were prepared for another program. Nothing is unpickled.

    Parameters
    ----------
    data
        An HDF5 file, a table or a dict; icarogw's `injections`; or CHIMERA's `theta_inj_det`.
    program
        "gwpopulation", "icarogw", "gwcosmo" or "CHIMERA".
    far, snr
        The events' thresholds, for data that hold false-alarm rates or SNRs. They act as in `cut`.
    total, years
        The number that were generated and the observing time, where the data do not state them.
    density_in
        The columns that the draw density is in, under the program's names. It is asked for where
        the columns leave a doubt.
    max_spin
        For a density that includes the spins, the limit of the reference; by default 0.99.
    cosmology
        That in which the injections were placed at their redshifts, by default "Planck15_LAL".

    Examples
    --------
    >>> found = {"m1det": [36], "m2det": [29], "dL": [0.4], "p_draw": [2e-3]}
    >>> read_prepared_injections(found, "CHIMERA", total=100)["prior"]
    array([2.e-06])
    """
    peer = peer_layouts.peer_named(program)
    asked = checked_threshold(Threshold(snr, far))
    with blamed_on(_origin(data, peer)):
        found = peer_frames.renamed(peer_layouts.injection_columns(data, peer), peer)
        stated: dict[str, float] = {
            key: found.pop(key).item() for key in ("total", "years") if key in found
        }
        options = settled_options(stated, {"total": total, "years": years})
        if options["total"] is None:
            raise ValueError("give total=, the number of injections that were generated.")
        if "prior" not in found:
            raise ValueError(f"it has no draw density. {peer.name}'s names: {list(peer.names)}.")
        coordinates = peer_frames.coordinates_of(found, peer, density_in, is_injections=True)
        table = peer_frames.converted(found, coordinates, peer, cosmology)
        if "a_1" in coordinates:
            table = peer_frames.without_spin_density(table, found, max_spin)
        elif max_spin is not None:
            raise ValueError(
                "its density is not in the component spins, so max_spin= cannot apply."
            )
        elif "chi_eff" not in coordinates:
            # Spins that the density leaves out follow the campaign's own law, not the reference.
            table = {name: values for name, values in table.items() if name not in SPINS}
        limit = 1.0 if "chi_eff" in coordinates else None
        injections = Injections(table, **options, max_spin=limit)
        if asked is None and {"snr", "far"} & injections.table.keys():
            raise ValueError("give snr=, far= or both: the thresholds that the events passed.")
        return injections if asked is None else cut_injections(injections, asked)


def _origin(data: Any, peer: Peer) -> str:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else f"{peer.name}'s data"


def _named(tables: Any, names: Sequence[str] | None) -> dict[str, Columns]:
    if isinstance(tables, dict):
        if names is not None:
            raise ValueError("the events have names already, so names= cannot apply.")
        return tables
    if names is None:
        names = [f"event{row:0{len(str(len(tables)))}}" for row in range(len(tables))]
    if len(names) != len(tables) or len(set(names)) < len(names):
        raise ValueError(f"names= must hold {len(tables)} different names, one for each event.")
    return dict(zip(names, tables, strict=True))


def _event(
    name: str,
    columns: Columns,
    peer: Peer,
    density_in: Sequence[str] | None,
    prior: Any,
    cosmology: str | None,
    origin: str,
) -> Events:
    found = peer_frames.renamed(columns, peer)
    has_prior = "prior" in found
    if not has_prior and prior is None:
        raise ValueError("it has no prior column. Give prior=, the distance prior that was used.")
    coordinates = peer_frames.coordinates_of(found, peer, density_in, is_injections=False)
    found.setdefault("prior", np.ones(len(next(iter(found.values())))))
    table = peer_frames.converted(found, coordinates, peer, cosmology)
    if has_prior:
        require_own_prior(table, prior)
        source = Source(origin, "", f"{peer.name}'s", f"a density in {', '.join(coordinates)}")
    else:
        table["prior"] = prior_density(chosen_prior(prior), table["luminosity_distance"])
        source = Source(origin, "", prior if isinstance(prior, str) else "a function", "given")
    return Events({name: table}, {name: source}, max_spin=1 if "chi_eff" in coordinates else None)


def _gwcosmo_events(path: Any, prior: Any) -> Events:
    """From its list of the files of samples, which are read as `read_events` reads them."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError("gwcosmo's events are the path of its JSON list of files.")
    parts = []
    left_out = {}
    with blamed_on(path):
        if (listed := read_json(path := Path(path).expanduser())) is None:
            raise ValueError("this is not gwcosmo's JSON list. Read samples with sp.read_events.")
        for name, entry in listed.items():
            if not isinstance(entry, dict) or "posterior_file_path" not in entry:
                raise ValueError(f"{name!r} has no 'posterior_file_path'.")
            file = path.parent / Path(entry["posterior_file_path"]).expanduser()
            if str(entry.get("use_event")).lower() == "false":
                left_out[str(file)] = "its use_event is false"
                continue
            kind = entry.get("PEprior_file_path", entry.get("PEprior_kind"))
            if kind is not None and kind not in _GWCOSMO_PRIORS:
                raise ValueError(
                    f"the prior of {name!r} is {kind!r}, which is code or of an unknown kind. Read "
                    "that event with sp.read_events and its prior=."
                )
            choices = Choices(
                entry.get("samples_field"), _GWCOSMO_PRIORS.get(kind or "", prior), {}
            )
            parts.append(_renamed_event(read_files([(file, choices)], quiet=True), name))
        events = joined(parts)
    events.left_out |= left_out
    return events


def _renamed_event(event: Events, name: str) -> Events:
    if len(event) > 1:
        raise ValueError(f"the file of {name!r} holds {len(event)} events.")
    (own,) = event
    return Events({name: event[own]}, {name: event.sources[own]}, max_spin=event.max_spin[own])
