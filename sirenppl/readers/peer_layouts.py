"""How other programs name, frame and store their prepared events and injections."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from sirenppl.data.columns import Columns, column_names
from sirenppl.readers.analyses import require_samples
from sirenppl.readers.table_columns import require_rows
from sirenppl.readers.tables import read_table, table_format


class Peer(NamedTuple):
    name: str
    names: Mapping[str, str]
    """Ours by theirs. Our `mass_1` is in the detector frame."""
    density_in: tuple[str, ...] = ()
    """What its priors are densities in, where the program fixes that."""
    distance_mpc: float = 1.0


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_GWPOPULATION = {
    **{f"mass_{k}": f"mass_{k}_source" for k in "12"},
    **{f"mass_{k}_detector": f"mass_{k}" for k in "12"},
    **_same("mass_ratio", "redshift", "luminosity_distance", "prior", "ra", "dec"),
    **_same("a_1", "a_2", "cos_tilt_1", "cos_tilt_2", "chi_eff", "chi_p", "chi_1", "chi_2"),
    "total_generated": "total",
    "analysis_time": "years",
}
_ICAROGW = {
    **_same("mass_1", "mass_2", "mass_ratio", "luminosity_distance", "prior", "chi_eff", "chi_p"),
    **{f"chi_{k}": f"a_{k}" for k in "12"},
    **{f"cos_t_{k}": f"cos_tilt_{k}" for k in "12"},
    "right_ascension": "ra",
    "declination": "dec",
    "ntotal": "total",
    "Tobs": "years",
}
_GWCOSMO = {
    "m1d": "mass_1",
    "m2d": "mass_2",
    "dl": "luminosity_distance",
    "pini": "prior",
    "ntotal": "total",
    "Tobs": "years",
    **_same("ra", "dec", "snr", "ifar", "run"),
}
_CHIMERA = {
    **{f"m{k}det": f"mass_{k}" for k in "12"},
    **{f"m{k}src": f"mass_{k}_source" for k in "12"},
    "z": "redshift",
    "dL": "luminosity_distance",
    "pe_prior": "prior",
    "p_draw": "prior",
    "log_p_draw_nospin": "log_prior",
    "SNR_net": "snr",
    "N_inj": "total",
    "theta": "colatitude",
    "phi": "longitude",
    **_same("ra", "dec"),
}
PEERS = (
    Peer("gwpopulation", _GWPOPULATION),
    Peer("icarogw", _ICAROGW),
    Peer("gwcosmo", _GWCOSMO, ("m1d", "m2d", "dl")),
    Peer("CHIMERA", _CHIMERA, ("m1det", "m2det", "dL"), distance_mpc=1000.0),
)
_SIGNATURES = {
    "gwcosmo": ("pini",),
    "CHIMERA": ("pe_prior", "p_draw", "log_p_draw_nospin", "posteriors/m1det"),
}


def peer_named(name: str) -> Peer:
    for peer in PEERS:
        if peer.name.lower() == str(name).lower():
            return peer
    raise ValueError(f"program must be one of {[peer.name for peer in PEERS]}, got {name!r}.")


def refuse_peer_file(file: h5py.File) -> None:
    for peer, places in _SIGNATURES.items():
        if any(place in file for place in places):
            raise ValueError(
                f"it was prepared for {peer}. Read it with sp.read_prepared_events(path, {peer!r}) "
                "or sp.read_prepared_injections."
            )


def injection_columns(data: Any, peer: Peer) -> Columns:
    """Under the peer's names, with its single numbers."""
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if table_format(path) != "HDF5":
            return _columns(read_table(path, list(peer.names)), peer)
        with h5py.File(path) as file:
            return _columns(file, peer) | _columns(_only_group(file, peer), peer)
    # icarogw's injections, and CHIMERA's selection function, hold their table in an attribute.
    inner = getattr(data, "injections_data", getattr(data, "theta_inj_det", {}))
    return _columns(data, peer) | _columns(inner, peer)


def event_columns(data: Any, peer: Peer) -> dict[str, Columns] | list[Columns]:
    """Each event's columns under the peer's names: by name, or in order if there are no names."""
    if isinstance(data, str | os.PathLike):
        if table_format(path := Path(data).expanduser()) != "HDF5":
            raise ValueError("this is not an HDF5 file.")
        with h5py.File(path) as file:
            return event_columns(file.get("posteriors", file), peer)
    data = getattr(data, "posterior_samples_dict", data)
    if isinstance(data, Sequence):
        return [_one_event(table, peer) for table in data]
    if not (columns := _columns(data, peer)):
        if not isinstance(data, Mapping):
            raise TypeError(f"expected a list or a dict of tables, got {type(data).__name__}.")
        return {str(name): _one_event(table, peer) for name, table in data.items()}
    if len(shapes := {values.shape for values in columns.values()}) > 1 or len(min(shapes)) != 2:
        raise ValueError(
            f"expected arrays of one shape (event, sample), or a table for each event: {shapes}."
        )
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _one_event(table: Any, peer: Peer) -> Columns:
    require_samples(table)
    return _columns(getattr(table, "posterior_data", table), peer)


def _only_group(file: h5py.File, peer: Peer) -> Any:
    """The root, or else the one item below it, that holds the peer's columns."""
    tables = [item for item in (file, *file.values()) if len(_labels(item) & peer.names.keys()) > 2]
    if not tables or (len(tables) > 1 and tables[0] != file):
        raise ValueError(f"expected one table with {peer.name}'s columns. Present: {list(file)}.")
    return tables[0]


def _labels(table: Any) -> set[str]:
    has_names = hasattr(table, "keys") or getattr(getattr(table, "dtype", None), "names", None)
    return set(column_names(table, "")) if has_names else set()


def _columns(table: Any, peer: Peer) -> Columns:
    """From a table's columns, an HDF5 group's datasets and attributes, or an object's fields."""
    if labels := _labels(table):
        if weights := [label for label in labels if "weight" in str(label).lower()]:
            raise ValueError(f"divide the prior by the column {weights[0]!r}, then remove it.")
        stored = table.values() if isinstance(table, h5py.Group) else [table]
        require_rows(max(item.size if isinstance(item, h5py.Dataset) else 0 for item in stored))
        found = {name: table[name] for name in peer.names if name in labels}
    else:
        found = {name: getattr(table, name, None) for name in peer.names}
    if isinstance(table, h5py.HLObject):
        found |= {name: value for name, value in table.attrs.items() if name in peer.names}
    return {name: np.asarray(values, float) for name, values in found.items() if values is not None}
