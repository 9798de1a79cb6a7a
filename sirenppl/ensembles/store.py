"""An ensemble's folder: `ensemble.json`, and one JSON file for each finished realisation."""

import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from sirenppl.readers.files import PathLike

FORMAT_VERSION = 1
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
        if (version := self.manifest.get("sirenppl_format")) != FORMAT_VERSION:
            raise ValueError(f"{folder} has the format {version}: upgrade sirenppl to open it.")
        self._grid: dict[str, list[Any]] = self.manifest["settings"]

    @classmethod
    def open(
        cls, folder: Path, function: str, grid: dict[str, list[Any]], seed: int, realisations: int
    ) -> Self:
        """Begin a folder, or go on with one that was begun for the same study."""
        study = {"function": function, "settings": grid, "random_seed": seed}
        if (folder / _MANIFEST).exists():
            old = cls(folder).manifest
            if changed := [k for k, v in study.items() if json.dumps(old[k]) != json.dumps(v)]:
                raise ValueError(
                    f"{folder} holds an ensemble that differs in its {' and '.join(changed)}, and "
                    f"the two must not be mixed. It has the settings {old['settings']} and the "
                    f"seed {old['random_seed']}; a function counts with the values that it uses. "
                    "Give another folder, or delete that one."
                )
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
        found = xr.Dataset(coords=self._grid | coords, attrs={"sirenppl_format": FORMAT_VERSION})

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
