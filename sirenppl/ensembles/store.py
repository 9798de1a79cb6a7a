"""An ensemble's folder: `ensemble.json`, and one JSON file for each finished realisation."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from sirenppl.ensembles.fingerprint import fingerprint
from sirenppl.ensembles.format_1 import first_fingerprint
from sirenppl.readers.files import PathLike

FORMAT_VERSION = 2
LEVELS = (np.arange(100) + 0.5) / 100
_STATISTICS = ("mean", "sd", "truth", "rank")
_TEXTS = ("error", "failed_checks")
RESERVED = (*_STATISTICS, *_TEXTS, "quantiles", "level", "parameter", "realisation")
_MANIFEST = "ensemble.json"

type Job = tuple[int, ...]
"""A realisation's number, and then its place along each setting."""


def read_ensemble(folder: PathLike) -> xr.Dataset:
    """What `sp.ensemble` has saved so far. A realisation that has not run has that as its error."""
    store = Store(Path(folder))
    return store.read(store.manifest["realisations"])


class Store:
    def __init__(self, folder: Path) -> None:
        if not (folder / _MANIFEST).is_file():
            raise FileNotFoundError(f"{folder} holds no ensemble: it has no {_MANIFEST}.")
        self._folder, self.manifest = folder, _load(folder / _MANIFEST)
        if (version := self.manifest.get("sirenppl_format")) not in (1, FORMAT_VERSION):
            raise ValueError(f"{folder} has the format {version}: upgrade sirenppl to open it.")
        self._grid: dict[str, list[Any]] = self.manifest["settings"]

    @classmethod
    def open(
        cls,
        folder: Path,
        function: Callable,
        grid: dict[str, list[Any]],
        seed: int,
        realisations: int,
    ) -> Self:
        """Begin a folder, or go on with one that was begun for the same study."""
        found = fingerprint(function, [v for row in grid.values() for v in row if type(v) is str])
        study = found._asdict() | {"settings": grid, "random_seed": seed}
        # What is in the folder is the ensemble's output.
        study["files"] = {
            name: hashed
            for name, hashed in found.files.items()
            if not Path(name).resolve().is_relative_to(folder.resolve())
        }
        if (folder / _MANIFEST).exists():
            old = cls(folder).manifest
            if old["sirenppl_format"] == 1:
                old = _upgraded(old, study, function)
            _require_same_study(folder, old, study)
            study["files"] = old["files"] | study["files"]
            realisations = max(realisations, old["realisations"])
        elif any(folder.glob("realisation_*.json")):
            raise ValueError(
                f"{folder} holds realisations but no {_MANIFEST}: give another folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        stamp = {"sirenppl_format": FORMAT_VERSION, "realisations": int(realisations)}
        _save(folder / _MANIFEST, stamp | study)
        return cls(folder)

    def seed(self, job: Job) -> list[int]:
        return [self.manifest["random_seed"], job[0]]

    def setting(self, job: Job) -> dict[str, Any]:
        return {k: values[at] for (k, values), at in zip(self._grid.items(), job[1:], strict=True)}

    def is_done(self, job: Job) -> bool:
        return "error" not in self._record(job)

    def write(self, job: Job, record: dict[str, Any]) -> None:
        _save(self._path(job), record)

    def read(self, realisations: int) -> xr.Dataset:
        shape, dims = (*map(len, self._grid.values()), realisations), (*self._grid, "realisation")
        records = [self._record((at[-1], *at[:-1])) for at in np.ndindex(shape)]
        names, numbers = (
            list(dict.fromkeys(name for record in records for name in record.get(kind, ())))
            for kind in ("parameters", "numbers")
        )
        fits = [record.get("parameters", {}).get(name, {}) for record in records for name in names]
        coords = {
            "realisation": np.arange(realisations),
            "parameter": np.array(names, str),
            "level": LEVELS,
        }
        stamp = {"sirenppl_format": self.manifest["sirenppl_format"]}
        found = xr.Dataset(coords=self._grid | coords, attrs=stamp)

        def add(label: str, values: list[Any], *more: str) -> None:
            found[label] = (
                (*dims, *more),
                np.reshape(values, shape + tuple(found.sizes[k] for k in more)),
            )

        for label in _STATISTICS:
            add(label, [fit.get(label, np.nan) for fit in fits], "parameter")
        add(
            "quantiles",
            [fit.get("quantiles", LEVELS * np.nan) for fit in fits],
            "parameter",
            "level",
        )
        for label in _TEXTS:
            add(label, [record.get(label, "") for record in records])
        for label in numbers:
            add(label, [record.get("numbers", {}).get(label, np.nan) for record in records])
        return found

    def _path(self, job: Job) -> Path:
        return self._folder / f"realisation_{'_'.join(map(str, job))}.json"

    def _record(self, job: Job) -> dict[str, Any]:
        return _load(path) if (path := self._path(job)).exists() else {"error": "It has not run."}


def _upgraded(old: dict[str, Any], study: dict[str, Any], function: Callable) -> dict[str, Any]:
    """A manifest of format 1 in today's terms."""
    first = first_fingerprint(function)
    if first is None or study["files"] or study["environment"]:
        return study | old | {"unfollowed": ["objects, modules or files that format 1 left out"]}
    return study | old | ({"function": study["function"]} if first == old["function"] else {})


def _require_same_study(folder: Path, old: dict[str, Any], study: dict[str, Any]) -> None:
    remedy = "Give another folder, or delete that one. sp.read_ensemble opens what it holds."
    if unfollowed := old["unfollowed"] or study["unfollowed"]:
        raise ValueError(
            f"{folder} holds an ensemble, and a rerun cannot be shown to be the same study: the "
            f"function reads {'; '.join(unfollowed)}, whose content is not on record. {remedy}"
        )
    changed = [
        name
        for name in ("function", "settings", "random_seed", "environment")
        if json.dumps(old[name]) != json.dumps(study[name])
    ]
    # A file may appear later, once its absence has failed some realisations.
    changed += [f"file {k}" for k, v in old["files"].items() if study["files"].get(k) != v]
    if changed:
        raise ValueError(
            f"{folder} holds an ensemble that differs in its {' and '.join(changed)}, and the two "
            f"must not be mixed. It has the settings {old['settings']} and the seed "
            f"{old['random_seed']}; a function counts with the values that it uses. {remedy}"
        )


def _load(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        remedy = "Give another folder" if path.name == _MANIFEST else "Delete it to run it again"
        raise ValueError(f"{path} is damaged ({error}). {remedy}.") from None


def _save(path: Path, content: dict[str, Any]) -> None:
    """All or nothing, wherever the program is stopped."""
    partial = path.with_suffix(".part")
    partial.write_text(json.dumps(content), encoding="utf-8")
    partial.replace(path)
