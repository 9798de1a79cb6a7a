"""The LVK's catalogues of samples: which one a file is of, and which file to take of an event."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import h5py

from sirenppl.data.designations import designation
from sirenppl.readers.files import blamed_on, event_name

_IGWN = re.compile(r"IGWN-GWTC(\d+)p(\d+)-(?:v(\d+)-)?")
_GWTC_1 = re.compile(r"GW\d{6}_GWTC-1\.hdf5")
_GWTC_2 = re.compile(r"GW19\d{4}(_\d{6})?(_comoving)?\.h5")
_MARK = re.compile(r"(?<![a-z])(nocosmo|cosmo|comoving)(?![a-z])")
# What is downloaded with a release's samples.
_COMPANIONS = {
    "a text or a program": r"(?i)(readme|licen[cs]e|md5sums?)\b.*|.*\.(md|pdf|html|py|ipynb|sh)",
    "an archive": r".*\.(tar|tar\.gz|tgz|zip)",
    "a sky map or a figure": r".*\.(fits|fits\.gz|png)",
    "draws from a prior": r".*_prior\.npy",
    "a summary table": r".*SummaryTable.*",
    "injections": r"(endo3_|o1\+o2\+o3_|o3a_|mixture-|samples-rpo).*",
}


class Release(NamedTuple):
    """Of two files of one event, the one with the greater `Release` is taken."""

    catalogue: tuple[int, int]
    is_as_sampled: bool
    """False for samples that were resampled to another prior."""
    version: int

    def __str__(self) -> str:
        return "GWTC-{}.{}".format(*self.catalogue)


def resampling_mark(file_name: str) -> str:
    """The word `nocosmo`, `cosmo` or `comoving`, if a file's name has it."""
    found = _MARK.search(file_name.lower())
    return found[1] if found else ""


def named_release(file_name: str, labels: Collection[str] = ()) -> Release | None:
    """The release that a file's name states. GWTC-2's names are too plain without its labels."""
    if _GWTC_2.fullmatch(file_name) and "PublicationSamples" in labels:
        return Release((2, 0), not resampling_mark(file_name), 0)
    if _GWTC_1.fullmatch(file_name):
        return Release((1, 0), True, 0)
    if found := _IGWN.search(file_name):
        catalogue = int(found[1]), int(found[2])
        return Release(catalogue, resampling_mark(file_name) != "cosmo", int(found[3] or 0))
    return None


def _release(path: Path) -> Release | None:
    if _GWTC_2.fullmatch(path.name) and h5py.is_hdf5(path):
        with blamed_on(path), h5py.File(path) as file:
            return named_release(path.name, list(file))
    return named_release(path.name)


def choose_files(paths: list[Path]) -> tuple[list[Path], dict[str, str]]:
    """The files to read, and why each of the others is left out.

    Nothing is left out unless some of the files are a release's.
    """
    releases = {path: release for path in paths if (release := _release(path))}
    if not releases or len(paths) == 1:
        return paths, {}
    left_out = {
        str(path): f"it is {kind}"
        for path in paths
        for kind, pattern in _COMPANIONS.items()
        if re.fullmatch(pattern, path.name)
    }
    days = defaultdict(list)
    for path in releases:
        if str(path) not in left_out and (name := designation(event_name(path))):
            days[name.day].append((path, name))
    for named in days.values():
        for path, name in named:
            rivals = [other for other, its in named if name.is_same_event(its)]
            best = max([path, *rivals], key=releases.__getitem__)
            if best != path:
                left_out[str(path)] = _why(releases[path], releases[best], best.name)
    return [path for path in paths if str(path) not in left_out], left_out


def _why(left: Release, taken: Release, file_name: str) -> str:
    if left.catalogue != taken.catalogue:
        return f"{taken} has a later analysis, {file_name}"
    if left.is_as_sampled != taken.is_as_sampled:
        return f"it was resampled from {file_name}"
    return f"{file_name} is a later version"
