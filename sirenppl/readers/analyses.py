"""Finding one analysis's samples, and its declared priors, in each layout of samples."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import h5py
import numpy as np

from sirenppl.readers.aliases import SAMPLE_NAMES

type Labels = Sequence[str]

MAX_SAMPLES = 50_000_000
_USUAL_LABELS = ("c01:mixed", "c00:mixed", "publicationsamples", "overall_posterior")
_LALINFERENCE = [
    f"{root}lalinference_{sampler}/posterior_samples"
    for root in ("lalinference/", "")
    for sampler in ("nest", "mcmc")
]


class Analysis(NamedTuple):
    layout: Literal["PESummary", "GWTC-1", "bilby", "LALInference", "table"]
    label: str
    columns: Mapping[str, Any]
    """Those that may be needed."""
    present: list[str]
    priors: Mapping[str, Mapping[str, Any]] = {}
    """What each label of the file declares, by parameter."""


def find_analysis(root: Any, labels: Labels) -> Analysis | None:
    """In an HDF5 file or in JSON. None if it holds no layout of a release."""
    if "filetype" in getattr(root, "attrs", {}) and "samples" in root:
        raise ValueError(
            "this is a PyCBC file. Its masses may be in the source frame, and it does not declare "
            "its prior: convert the samples, and give them to sp.Events."
        )
    if "posterior" in root:
        return _bilby(root)
    for place in _LALINFERENCE:
        if place in root:
            return Analysis("LALInference", "", *_columns(root[place]))
    if "posterior_samples" in root and _is_group(root["posterior_samples"]):
        tables, priors = root["posterior_samples"], root.get("priors", {})
        label = _choose(list(tables), labels)
        declared = {k: _analytic(priors.get(k, priors)) for k in tables}
        return Analysis("PESummary", label, *_columns(tables[label]), declared)
    groups = {name: item for name, item in root.items() if _is_group(item)}
    if runs := {name: group for name, group in groups.items() if "posterior_samples" in group}:
        label = _choose(list(runs), labels)
        declared = {name: _analytic(group.get("priors")) for name, group in runs.items()}
        return Analysis("PESummary", label, *_columns(runs[label]["posterior_samples"]), declared)
    if any("mcmc_chains" in group for group in groups.values()):
        raise ValueError("it holds only raw chains (mcmc_chains), and no posterior_samples.")
    if names := [name for name in root if name.endswith("_posterior") and name not in groups]:
        label = _choose(names, labels)
        return Analysis("GWTC-1", label, *_columns(root[label]))
    return None


def _is_group(item: Any) -> bool:
    return isinstance(item, Mapping)


def _choose(present: list[str], wanted: Labels) -> str:
    by_case = {label.lower(): label for label in present}
    usual = _USUAL_LABELS if len(present) > 1 else tuple(by_case)
    for label in wanted or usual:
        if label in present or label.lower() in by_case:
            return label if label in present else by_case[label.lower()]
    problem = (
        f"there is no label {' or '.join(wanted)}" if wanted else "choose an analysis with label="
    )
    raise ValueError(f"{problem}. Present: {present}.")


def _columns(table: Any) -> tuple[dict[str, Any], list[str]]:
    """Only the columns that may be needed are read."""
    for part in table.values() if isinstance(table, h5py.Group) else [table]:
        if (count := max(getattr(part, "shape", None) or [0])) > MAX_SAMPLES:
            raise ValueError(f"it has {count:,} samples; the limit is {MAX_SAMPLES:,}.")
    if isinstance(table, h5py.Dataset) and table.dtype.names:
        present = list(table.dtype.names)
        rows = table.fields(_needed(present))[()] if _needed(present) else {}
        return {name: rows[name] for name in _needed(present)}, present
    if not _is_group(table):
        raise ValueError("its samples are not a table with named columns.")
    if "parameter_names" not in table or "samples" not in table:
        return {name: table[name][:] for name in _needed(table)}, list(table)
    present, rows = [_text(name) for name in table["parameter_names"]], table["samples"]
    if not isinstance(rows, h5py.Dataset):
        rows = np.array(rows, object)
    if rows.ndim != 2 or rows.shape[1] != len(present):
        raise ValueError(f"its samples have the shape {rows.shape}, for {len(present)} parameters.")
    return {name: rows[:, present.index(name)] for name in _needed(present)}, present


def _needed(present: Collection[str]) -> list[str]:
    return [name for name in present if name.lower() in SAMPLE_NAMES]


def _text(value: Any) -> str:
    value = np.ravel(value[()] if isinstance(value, h5py.Dataset) else value)
    if value.size != 1:
        raise ValueError(f"expected one string, found {value.size} values.")
    return value[0].decode() if isinstance(value[0], bytes) else str(value[0])


def _analytic(priors: Any) -> dict[str, str]:
    analytic: Any = priors.get("analytic") if _is_group(priors) else None
    names = list(analytic) if _is_group(analytic) else []
    texts = {k: _text(analytic[k]) for k in names if "mass" in k or k == "luminosity_distance"}
    return {name: text for name, text in texts.items() if text != "None"}


def _bilby(root: Any) -> Analysis:
    table, priors = root["posterior"], root.get("priors")
    if isinstance(priors, h5py.Dataset):
        priors = None if _text(priors) == "__none__" else json.loads(_text(priors))
    table = table.get("content", table) if _is_group(table) else table
    return Analysis("bilby", "", *_columns(table), {"": priors if _is_group(priors) else {}})
