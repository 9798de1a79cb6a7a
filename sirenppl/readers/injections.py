"""Found injections, from the LVK's sensitivity releases, the plain layout or any table."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Columns, in_unit, number
from sirenppl.data.cuts import cut_injections
from sirenppl.data.injections import LIMITS, Injections
from sirenppl.data.spins import MAX_SPIN
from sirenppl.data.thresholds import Threshold, checked_threshold
from sirenppl.readers import binaries, campaigns, plain
from sirenppl.readers.aliases import Given, find_roles, known_names, role_values
from sirenppl.readers.files import PathLike, blamed_on
from sirenppl.readers.peer_layouts import refuse_peer_file
from sirenppl.readers.roles import Column
from sirenppl.readers.samples import refuse_peer_frame, refuse_unclaimed_weights
from sirenppl.readers.table_columns import Table, as_numbers, require_rows
from sirenppl.readers.tables import read_table, table_format

_TIMES = ("analysis_time_s", "total_analysis_time", "analysis_time", "total_analysis_time_1ifo")


@checked_call
def read_injections(
    path: PathLike,
    far: float | None = None,
    snr: float | None = None,
    *,
    max_spin: float | None = None,
    total: float | None = None,
    years: float | None = None,
    columns: Given | None = None,
) -> Injections:
    """Read a file of the O3, O1+O2+O3, O4 or cumulative releases, or a table of found injections.

    Parameters
    ----------
    path
        A release, a file in the plain layout, or a table with the columns of `Injections`.
    far
        The events' threshold on the false-alarm rate, per year. A release needs it.
    snr
        The threshold for semi-analytic injections, which have no false-alarm rate; by default 10.
        In a table, both thresholds act as in `cut`.
    max_spin
        The population's spins are isotropic and uniform up to this, as in the events' prior. By
        default it is what the file states, or 0.99.
    total, years
        The number of injections that were generated, and the observing time, for a file that does
        not state them.
    columns
        The label of each role of a table that the usual names do not settle, as in `read_events`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "found.csv")
    ...     _ = path.write_text("m1,m2,distance,prior,snr\\n36,29,400,1e-6,25\\n9,8,700,1e-6,9")
    ...     read_injections(path, snr=10, total=100)
    <Injections: 1 found of 100, SNR above 10>
    """
    asked = checked_threshold(Threshold(snr, far))
    max_spin = None if max_spin is None else number(max_spin, "max_spin", None, 0.01, 1)
    with blamed_on(path):
        path = Path(path).expanduser()
        options: dict[str, Any] = {"total": total, "years": years, "max_spin": max_spin}
        table = None
        if table_format(path) == "HDF5":
            with plain.open_hdf5(path) as file:
                refuse_peer_file(file)
                source = file.get("injections", file.get("events"))
                options = _options(_attributes(file, source), options)
                if campaigns.is_campaign(source):
                    return _release(source, asked, options, columns)
                options |= plain.stored_selection(file)
                table = _stored(file, columns) if plain.is_ours(file) else None
        if table is None:
            rows = read_table(path, known_names(columns or {}, numbers_only=True))
            options = _options(rows.meta, options)
            table = _standard_table(rows, columns or {})
        found = Injections(table, **options)
        return found if asked is None else cut_injections(found, asked)


def _attributes(file: h5py.File, source: Any) -> dict[str, Any]:
    """A file's attributes, and its datasets that hold one number in their place."""
    scalars = {k: file[k][()] for k in ("total_generated", *_TIMES) if _is_scalar(file.get(k))}
    attributes = scalars | dict(file.attrs) | dict(getattr(source, "attrs", {}))
    if LIMITS[0] in file:
        attributes.pop("max_spin", None)
    return attributes


def _is_scalar(item: Any) -> bool:
    return getattr(item, "size", None) == 1


def _options(attributes: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `Injections`, from the user and from what a file states."""
    stated = {
        key: np.asarray(attributes[name], float).item() / scale
        for key, name, scale in (
            ("total", "total_generated", 1),
            ("max_spin", "max_spin", 1),
            *(("years", name, plain.YEAR_S) for name in reversed(_TIMES)),
        )
        if name in attributes
    }
    options = settled_options(stated, given)
    if options["total"] is None:
        raise ValueError(
            "the attribute 'total_generated' is missing. Give total=, the number of injections "
            "that were generated, found or not."
        )
    return options


def settled_options(stated: Mapping[str, float], given: dict[str, Any]) -> dict[str, Any]:
    """The user's values and the file's, which must not contradict each other."""
    for key, value in stated.items():
        other = in_unit(given[key], "yr" if key == "years" else None, key)
        if other is not None and not math.isclose(other, value, rel_tol=1e-3):
            raise ValueError(f"it states {key} = {value:g}, which is not the {key}= given.")
    return given | dict(stated)


def _release(
    source: Any, asked: Threshold | None, options: dict[str, Any], columns: Given | None
) -> Injections:
    if columns:
        raise ValueError("it has the layout of a release, so columns= cannot apply.")
    max_spin = options["max_spin"] or MAX_SPIN
    table, threshold = campaigns.read_campaign(source, asked or Threshold(), max_spin)
    return Injections(table, options["total"], options["years"], threshold=threshold)


def _stored(file: h5py.File, columns: Given | None) -> Columns:
    if columns:
        raise ValueError("it was written by write_injections, so columns= cannot apply.")
    datasets = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
    require_rows(max((item.size for item in datasets.values()), default=0))
    return {name: item[()] for name, item in datasets.items()}


def _standard_table(rows: Table, given: Given) -> Columns:
    columns = find_roles(rows, given)
    if "prior" not in columns:
        raise ValueError(
            f"column 'prior', the density that was drawn from, is missing. Present: {list(rows)}. "
            "To name it, give columns=."
        )
    found = role_values(rows, columns)
    refuse_peer_frame(found, given)
    table = binaries.masses_and_distance(found, rows, list(rows))
    table |= binaries.spins_of(found, table) | binaries.statistics_of(found)
    table |= {name: as_numbers(rows, name) for name in LIMITS if name in rows}
    table["prior"] = found["prior"] * _prior_factor(columns)
    refuse_unclaimed_weights(weights := binaries.weights_of(found, rows), given)
    if weights is None:
        return table
    # The rate depends on the scale of the injections' weights.
    scale = 1 if "weight" in found else np.exp(found["log_weight"].max())
    return binaries.over_weights(table, weights * scale)


def _prior_factor(columns: Mapping[str, Column]) -> float:
    unit = "1 / (solMass2 Mpc)" if "mass_2" in columns else "1 / (solMass Mpc)"
    distance = columns.get("luminosity_distance")
    if columns["prior"].unit is None and distance and distance.factor("Mpc") != 1:
        raise ValueError(
            f"its distances are in {distance.unit}, so 'prior' may be per that or per Mpc. State "
            "which, as in columns={'prior': 'prior [1 / (solMass2 Gpc)]'}."
        )
    return columns["prior"].factor(unit)
