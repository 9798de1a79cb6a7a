"""Whether a fit can be trusted, from what its result stores."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd
import xarray as xr

from sirenppl.inference.checks import model, sampler, sums
from sirenppl.inference.checks.verdict import Status, Stored, Verdict

ACCEPTABLE = (
    "distances",
    "masses",
    "directions",
    "injection reach",
    "coverage",
    "redshift edge",
    "mass GP edge",
    "rate GP edge",
    "mass prior",
    "lost galaxies",
    "map distances",
    "railing",
)
"""The checks of the model. Those of the numerics cannot be a deliberate choice."""

type _Judge = Callable[[Stored], Verdict]


class Check(NamedTuple):
    name: str
    status: Status
    finding: str
    remedy: str


@dataclass(frozen=True)
class Report:
    """The checks of a fit. Print it to read them."""

    checks: tuple[Check, ...]

    @property
    def failures(self) -> list[str]:
        """The names of the checks that failed, with causes before their symptoms."""
        return self._names("FAILED")

    @property
    def unchecked(self) -> list[str]:
        """The names of the checks for which the result lacks the numbers."""
        return self._names("not checked")

    @property
    def accepted(self) -> list[str]:
        """The names of the checks that failed, and that `sample` was told to accept."""
        return self._names("accepted")

    @property
    def trusted(self) -> bool:
        """Whether every check ran, and none failed but those that were accepted."""
        return not self.objections

    @property
    def objections(self) -> str:
        """The failed and the unchecked, as one line."""
        return ", ".join([*self.failures, *(f"{name} not checked" for name in self.unchecked)])

    def to_frame(self) -> pd.DataFrame:
        """One row for each check."""
        return pd.DataFrame(self.checks).set_index("name")

    def _names(self, status: Status) -> list[str]:
        return list(dict.fromkeys(check.name for check in self.checks if check.status == status))

    def __repr__(self) -> str:
        lines = []
        for check in self.checks:
            lines.append(f"{check.status:>6}  {check.name}: {check.finding}")
            if check.status != "ok" and check.remedy:
                lines.append(f"        {check.remedy}")
        if self.failures:
            lines.append(f"This fit has FAILED ({self.objections}): do not use it.")
        elif self.unchecked:
            lines.append(f"This fit cannot be trusted yet ({self.objections}): sample it again.")
        else:
            but = f", apart from what you accepted: {', '.join(self.accepted)}"
            lines.append(f"This fit can be trusted{but * bool(self.accepted)}.")
        return "\n".join(lines)


def report(idata: xr.DataTree) -> Report:
    """Judge a result of `sample`, fresh or read from a file.

    Parameters
    ----------
    idata
        The result. One from an earlier version is "not checked" where it lacks the numbers.

    Returns
    -------
    A `Report`, with `trusted`, `failures`, `unchecked`, `accepted` and `to_frame()`.
    """
    if "diagnostics" not in idata.children:
        raise ValueError("This result has no diagnostics: it did not come from sp.sample.")
    fit = Stored(idata)
    coords = map(str, idata["diagnostics"].coords)
    sirens = [Stored(idata, k.removesuffix("_event")) for k in coords if k.endswith("_event")]
    planned = [(siren, *check) for siren in sirens for check in _of_model(siren)]
    planned += [(fit, *check) for check in _of_sampler(fit, sirens)]
    planned += [(siren, *check) for siren in sirens for check in _of_sums(siren)]
    planned.append((fit, "railing", sampler.railing))
    accepted = idata.attrs.get("accepted", "").split(", ")
    return Report(tuple(_run(*check, accepted) for check in planned))


def checked_acceptances(accept: str | Collection[str]) -> list[str]:
    names = [accept] if isinstance(accept, str) else list(accept)
    if unknown := [name for name in names if name not in ACCEPTABLE]:
        raise ValueError(f"accept takes the checks of the model, {ACCEPTABLE}, not {unknown}.")
    return names


def _run(stored: Stored, name: str, judge: _Judge, accepted: list[str]) -> Check:
    try:
        status, finding, remedy = judge(stored)
    except KeyError:
        status, finding, remedy = Verdict("not checked", "the result lacks its numbers.", "")
    if status == "FAILED" and name in accepted:
        status = "accepted"
    return Check(name, status, f"in {stored.name}, " * bool(stored.name) + finding, remedy)


def _of_model(siren: Stored) -> Iterator[tuple[str, _Judge]]:
    """What applies follows from the inputs, so that a check without its numbers cannot vanish."""
    if "counted_events" in siren and not siren["counted_events"]:
        return
    if siren.has_injections and not siren.is_given_distance:
        yield "injection reach", model.injection_reach
    if siren.has_masses:
        yield "coverage", model.coverage
    yield "redshift edge", model.redshift_edge
    for kind in _processes(siren):
        yield f"{kind} GP edge", partial(model.gp_edge, kind)
    if siren.has_hosts:
        yield "lost galaxies", model.lost_galaxies
        yield "directions", model.directions
    if siren.is_given_distance:
        yield "mass prior", model.mass_prior
    else:
        yield "distances", model.distances
    if siren.has_masses:
        yield "masses", model.masses
        yield "fixed masses", model.fixed_masses
    yield "table resolution", sums.table_resolution
    if siren.has_hosts or "in_catalogue" in siren:
        yield "catalogue", model.catalogue


def _of_sampler(fit: Stored, sirens: list[Stored]) -> Iterator[tuple[str, _Judge]]:
    if "interrupted" in fit:
        yield "interrupted", sampler.interrupted
    if fit.idata.attrs.get("method") == "grid":
        yield "grid", sampler.grid
        yield "draws", sampler.draws
    else:
        yield "convergence", sampler.convergence
        has_modes = "mode_jumps" in fit or "mode_drift" in fit
        yield ("modes", sampler.modes) if has_modes else ("divergences", sampler.divergences)
    if any(siren.has_masses for siren in sirens):
        yield "compression", sampler.compression
        yield "Monte Carlo error", sums.monte_carlo_error


def _of_sums(siren: Stored) -> Iterator[tuple[str, _Judge]]:
    if siren.has_masses:
        yield "wall", sums.wall
        yield "variance", sums.variance
        yield "effective samples", sums.effective_samples
    elif siren.has_injections and not siren.is_given_distance:
        yield "injections", sums.injections
    for kind in _processes(siren):
        yield f"{kind} GP resolution", partial(sums.gp_resolution, kind)
    if "share_without_distance" in siren:
        yield "map distances", sums.map_distances


def _processes(siren: Stored) -> list[str]:
    labels = ("events_at_{}_edge", "{}_unresolved_share")
    return [k for k in ("mass", "rate") if any(label.format(k) in siren for label in labels)]
