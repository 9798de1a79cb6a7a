"""What a check reads, and what it answers."""

from typing import Any, Literal, NamedTuple

import xarray as xr

type Status = Literal["ok", "note", "accepted", "not checked", "FAILED"]


class Verdict(NamedTuple):
    status: Status
    finding: str
    remedy: str


def status(failed: bool = False, notable: bool = False) -> Status:
    return "FAILED" if failed else "note" if notable else "ok"


class Stored:
    """A result's diagnostics and inputs: those of one likelihood, or with no `name` of the fit.

    A value that is absent, or a number that is NaN, raises a KeyError, so no check can pass on it.
    """

    def __init__(self, idata: xr.DataTree, name: str = "") -> None:
        self.idata = idata
        self.name = name
        self._prefix = f"{name}_" if name else ""
        self._diagnostics = idata["diagnostics"].to_dataset()
        self._inputs = idata["inputs"].to_dataset() if "inputs" in idata.children else {}

    def __contains__(self, label: str) -> bool:
        return self._prefix + label in self._diagnostics

    def __getitem__(self, label: str) -> Any:
        """A single number or text."""
        value = self.array(label).item()
        if value != value:
            raise KeyError(label)
        return value

    def array(self, label: str) -> xr.DataArray:
        return self._diagnostics[self._prefix + label]

    def declared(self, label: str) -> str:
        """What the group `inputs` says, or nothing."""
        found = self._inputs.get(self._prefix + label)
        return "" if found is None else str(found.item())

    @property
    def has_masses(self) -> bool:
        return self.declared("measure").startswith("masses")

    @property
    def has_hosts(self) -> bool:
        return self.declared("hosts") not in ("", "None")

    @property
    def has_injections(self) -> bool:
        return self.declared("selection").startswith("<Injections")

    @property
    def is_given_distance(self) -> bool:
        return "given distance" in self.declared("measure")
