"""LISA events in cosmolisa's layout: a folder each, with `ID.dat` and `ERRORBOX.dat`."""

from pathlib import Path

import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array
from sirenppl.data.volumes import HostList
from sirenppl.readers.files import PathLike, blamed_on
from sirenppl.readers.text import read_numbers

# The field that holds the measured SNR, for each length of ID.dat.
_SNR_FIELD = {18: 16, 19: 16, 21: 19}
_DISTANCE = 1
_SCATTER = 2
_Z_MIN = 8
_Z_MAX = 9
_HOST_FIELDS = (14, 15)
_HOST_DISTANCE = 0
_HOST_Z = 2
_HOST_WEIGHT = 4
_ROUNDING = 2e-3


@checked_call
def read_emris(folder: PathLike) -> dict[str, HostList]:
    """Read the event folders, those with EVENT in their names, that `folder` holds or is.

    Events are named after their folders. The columns that hold the simulation's truth are not used.
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise FileNotFoundError(f"{folder}: no such folder.")
    folders = [root] if (root / "ID.dat").is_file() else sorted(root.iterdir())
    folders = [path for path in folders if path == root or "EVENT" in path.name.upper()]
    events = {path.resolve().name: _read_event(path) for path in folders if path.is_dir()}
    if not events:
        raise ValueError(f"{folder}: there is no ID.dat, and no folder with EVENT in its name.")
    return events


def _read_event(folder: Path) -> HostList:
    with blamed_on(folder / "ID.dat"):
        rows = _numbers(folder / "ID.dat")
        if len(rows) != 1 or rows.shape[1] not in _SNR_FIELD:
            raise ValueError(
                f"expected one row of 18, 19 or 21 numbers, found {len(rows)} of {rows.shape[1]}."
            )
    event = rows[0]
    box = folder / "ERRORBOX.dat"
    with blamed_on(box):
        hosts = _numbers(box) if box.is_file() else np.empty(0)
        if not hosts.size:
            raise ValueError("the list of hosts is empty or missing. Leave this event out.")
        if hosts.shape[1] not in _HOST_FIELDS:
            raise ValueError(f"expected 14 or 15 numbers in each row, found {hosts.shape[1]}.")
        if not np.allclose(hosts[:, _HOST_DISTANCE], event[_DISTANCE], _ROUNDING, 0.1):
            raise ValueError(f"column 1 is not the distance of ID.dat, {event[_DISTANCE]:g} Mpc.")
        if not abs((total := hosts[:, _HOST_WEIGHT].sum()) - 1) < _ROUNDING:
            raise ValueError(f"the weights in column 5 add up to {total:.4g}: are rows missing?")
    with blamed_on(folder):
        return HostList(
            event[_DISTANCE],
            event[_SCATTER],
            hosts[:, _HOST_Z],
            hosts[:, _HOST_WEIGHT],
            (event[_Z_MIN], event[_Z_MAX]),
            snr=event[_SNR_FIELD[len(event)]],
        )


def _numbers(path: Path) -> Array:
    columns = list(read_numbers(path, allow_missing=True).values())
    return np.column_stack(columns) if columns else np.empty((0, 0))
