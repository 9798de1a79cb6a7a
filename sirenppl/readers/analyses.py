"""Finding one analysis's samples, and its declared priors, in each layout of samples."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import h5py
import numpy as np

from sirenppl.readers.aliases import needed_labels
from sirenppl.readers.files import open_binary, open_text
from sirenppl.readers.table_columns import with_unit

type Labels = Sequence[str]

MAX_SAMPLES = 50_000_000
MAX_TEXT_CHARACTERS = 1_000_000_000
# In order of preference: analyses that mix waveforms, then those that precess and have higher
# modes. Of two spin priors, the high one covers more of the reference.
_USUAL_LABELS = (
    *(f"{calibration}:mixed{spin}" for spin in ("", ":highspin") for calibration in ("c01", "c00")),
    "publicationsamples",
    "overall_posterior",
    *(
        f"{calibration}:{waveform}{spin}"
        for waveform in ("imrphenomxphm-spintaylor", "imrphenomxphm", "imrphenompv2_nrtidal")
        for spin in ("", ":highspin")
        for calibration in ("c01", "c00")
    ),
    "imrphenompv2nrt_highspin_posterior",
)
_TABLE_GROUPS = ("samples", "data", "table")
_DECLARED = re.compile(r".*mass.*|luminosity_distance|(a|chi|tilt|cos_tilt)_[12]")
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


def read_json(path: Path) -> Any:
    """None if the file is not JSON."""
    with open_binary(path) as file:
        if not file.read(100).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
            return None
    with open_text(path) as file:
        text = file.read(MAX_TEXT_CHARACTERS + 1)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"JSON is limited to {MAX_TEXT_CHARACTERS:,} characters: save it as HDF5.")
    try:
        return json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"this JSON is cut short or damaged: {error}") from error


def find_analysis(root: Any, labels: Labels, known: Collection[str]) -> Analysis | None:
    """In an HDF5 file or in JSON. None if it holds no layout of a release."""
    marks = {"filetype", "variable_args", "variable_params"} & set(getattr(root, "attrs", ()))
    if marks and "samples" in root:
        raise ValueError(
            "this is a PyCBC file. Its masses may be in the source frame, and it does not declare "
            "its prior: convert the samples, and give them to sp.Events."
        )
    if "posterior" in root:
        return _bilby(root, known)
    for place in _LALINFERENCE:
        if place in root:
            return Analysis("LALInference", "", *_columns(root[place], known))
    if "posterior_samples" in root and _is_group(root["posterior_samples"]):
        tables, priors = root["posterior_samples"], root.get("priors", {})
        label = _choose(list(tables), labels)
        declared = {k: _analytic(priors.get(k, priors)) for k in tables}
        return Analysis("PESummary", label, *_columns(tables[label], known), declared)
    groups = {name: item for name, item in root.items() if _is_group(item)}
    if runs := {name: group for name, group in groups.items() if "posterior_samples" in group}:
        label = _choose(list(runs), labels)
        declared = {name: _analytic(group.get("priors")) for name, group in runs.items()}
        return Analysis(
            "PESummary", label, *_columns(runs[label]["posterior_samples"], known), declared
        )
    if any("mcmc_chains" in group for group in groups.values()):
        raise ValueError("it holds only raw chains (mcmc_chains), and no posterior_samples.")
    if names := [name for name in root if name.endswith("_posterior") and name not in groups]:
        label = _choose(names, labels)
        return Analysis("GWTC-1", label, *_columns(root[label], known))
    return None


def group_analyses(file: h5py.File, known: Collection[str]) -> dict[str, Analysis]:
    """The events of a file in the plain layout, with a group for each. Empty if it is one table."""
    others = [label for label, item in file.items() if not _is_group(item)]
    if not len(file) or "total_generated" in file.attrs or "total_generated" in file:
        raise ValueError(
            f"expected one group per event, or a release's layout, but the root holds {others}."
        )
    is_one_table = len(file) == 1 and next(iter(file)).lower() in _TABLE_GROUPS
    if others or is_one_table or not any(needed_labels(group, known) for group in file.values()):
        return {}
    return {name: Analysis("table", "", *_columns(group, known)) for name, group in file.items()}


def require_samples(table: Any, limit: int = MAX_SAMPLES) -> None:
    """Refuse an HDF5 table by the number of rows that it declares, before any is read."""
    for part in table.values() if isinstance(table, h5py.Group) else [table]:
        if (count := max(getattr(part, "shape", None) or [0])) > limit:
            raise ValueError(f"it has {count:,} rows; the limit is {limit:,}.")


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


def _columns(table: Any, known: Collection[str]) -> tuple[dict[str, Any], list[str]]:
    """Only the columns that may be needed are read."""
    require_samples(table)
    if isinstance(table, h5py.Dataset) and table.dtype.names:
        present = list(table.dtype.names)
        needed = needed_labels(present, known)
        rows = table.fields(needed)[()] if needed else {}
        return {name: rows[name] for name in needed}, present
    if not _is_group(table):
        raise ValueError("its samples are not a table with named columns.")
    if "parameter_names" not in table or "samples" not in table:
        columns = {name: _column(table[name]) for name in needed_labels(table, known)}
        if len(set(lengths := {k: len(v) for k, v in columns.items()}.values())) > 1:
            raise ValueError(f"the columns {list(columns)} differ in length: {list(lengths)}.")
        return columns, list(table)
    present = [_text(name) for name in table["parameter_names"]]
    rows = table["samples"]
    if not isinstance(rows, h5py.Dataset):
        rows = np.array(rows, object)
    if rows.ndim != 2 or rows.shape[1] != len(present):
        raise ValueError(f"its samples have the shape {rows.shape}, for {len(present)} parameters.")
    needed = needed_labels(present, known)
    return {name: np.array(rows[:, present.index(name)].tolist()) for name in needed}, present


def _column(values: Any) -> Any:
    attributes = getattr(values, "attrs", {})
    return with_unit(values[:], attributes.get("unit", attributes.get("units")))


def _text(value: Any) -> str:
    value = np.ravel(value[()] if isinstance(value, h5py.Dataset) else value)
    if value.size != 1:
        raise ValueError(f"expected one string, found {value.size} values.")
    return value[0].decode() if isinstance(value[0], bytes) else str(value[0])


def _analytic(priors: Any) -> dict[str, str]:
    analytic: Any = priors.get("analytic") if _is_group(priors) else None
    names = list(analytic) if _is_group(analytic) else []
    texts = {k: _text(analytic[k]) for k in names if _DECLARED.fullmatch(k)}
    return {name: text for name, text in texts.items() if text != "None"}


def _bilby(root: Any, known: Collection[str]) -> Analysis:
    table, priors = root["posterior"], root.get("priors")
    if isinstance(priors, h5py.Dataset):
        priors = None if _text(priors) == "__none__" else json.loads(_text(priors))
    table = table.get("content", table) if _is_group(table) else table
    return Analysis("bilby", "", *_columns(table, known), {"": priors if _is_group(priors) else {}})
