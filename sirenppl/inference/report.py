"""Whether a fit can be trusted, from what its result stores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from sirenppl.inference.fit import MAX_COMPRESSION_ERROR
from sirenppl.inference.grid import MAX_GRID_ERROR
from sirenppl.inference.modes import MAX_DRIFT, MIN_JUMPS

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.005
_MIN_EFFECTIVE_SAMPLES = 10
_NOTABLE_LOSS = 0.05
_NOTABLE_MONTE_CARLO_ERROR, _MAX_MONTE_CARLO_ERROR = 0.25, 0.5
_NOTABLE_VARIANCE = 1.0
# The posterior's median distance from an end of the prior, over the prior's own.
_NOTABLE_NEARNESS, _LEAST_NEARNESS = 0.4, 0.15
_MAX_EVENTS_AT_EDGE = 0.5
_MAX_UNRESOLVED_SHARE = 0.25

type Status = Literal["ok", "note", "FAILED"]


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
        """The names of the checks that failed."""
        return [check.name for check in self.checks if check.status == "FAILED"]

    @property
    def trusted(self) -> bool:
        return not self.failures

    def to_frame(self) -> pd.DataFrame:
        """One row for each check."""
        return pd.DataFrame(self.checks).set_index("name")

    def __repr__(self) -> str:
        lines = [
            f"{c.status:>6}  {c.finding}" + ("" if c.status == "ok" else f"\n        {c.remedy}")
            for c in self.checks
        ]
        failed = f"This fit has FAILED ({', '.join(self.failures)}): do not use it."
        return "\n".join([*lines, "This fit can be trusted." if self.trusted else failed])


def report(idata: xr.DataTree) -> Report:
    """Judge a result of `sample`, fresh or read from a file."""
    if "diagnostics" not in idata.children:
        raise ValueError("This result has no diagnostics: it did not come from sp.sample.")
    found = idata["diagnostics"].to_dataset()
    checks = list(_grid(found) if "grid_error" in found else _sampler(idata, found))
    if "interrupted" in found:
        remedy = "These are the draws made so far. Sample again for a whole result."
        checks.insert(0, Check("interrupted", "FAILED", "The fit was interrupted.", remedy))
    if "compression_error" in found:
        checks += _whole_likelihood(idata, found)
    names = [str(k).removesuffix("event") for k in found.coords if str(k).endswith("_event")]
    for name in names:
        own = {str(k).removeprefix(name): v for k, v in found.items() if str(k).startswith(name)}
        if "wall_foot" in own:
            checks += [*_sums(name[:-1], own), *_processes(name[:-1], own)]
        checks += _localised(name[:-1], own)
    return Report((*checks, *_railing(found)))


def _status(failed: bool = False, notable: bool = False) -> Status:
    return "FAILED" if failed else "note" if notable else "ok"


def _grid(found: xr.Dataset) -> Iterator[Check]:
    failed = found["grid_error"].item() > MAX_GRID_ERROR
    yield Check(
        "grid",
        _status(failed),
        "The grid did not resolve the posterior." if failed else "Independent draws from a grid.",
        "Narrow the priors, or sample with method='nuts'.",
    )


def _sampler(idata: xr.DataTree, found: xr.Dataset) -> Iterator[Check]:
    draws = idata["posterior"].to_dataset()[list(found["free_variable"].values)]
    with np.errstate(all="ignore"):
        r_hats = {name: v.fillna(np.inf).max().item() for name, v in az.rhat(draws).items()}
        sizes = {name: v.fillna(0).min().item() for name, v in az.ess(draws).items()}
    worst, slowest = max(r_hats, key=r_hats.__getitem__), min(sizes, key=sizes.__getitem__)
    yield Check(
        "convergence",
        _status(r_hats[worst] > MAX_R_HAT or sizes[slowest] < MIN_ESS),
        f"Largest R-hat {r_hats[worst]:.3f} ({worst}); "
        f"smallest bulk ESS {sizes[slowest]:.0f} ({slowest}).",
        f"R-hat must be at most {MAX_R_HAT} and ESS at least {MIN_ESS}: take more draws, in two "
        "or more chains.",
    )
    if "mode_jumps" in found:
        jumps, drift = found["mode_jumps"].item(), found["mode_drift"].item()
        yield Check(
            "modes",
            _status(jumps < MIN_JUMPS or drift > MAX_DRIFT),
            f"The posterior has separate modes. Each draw made {jumps:.0f} jumps along them, and "
            f"their weights last drifted by {drift:.3f}.",
            "The modes' weights are not settled. With three free numbers or fewer, the grid "
            "weighs them exactly.",
        )
        return
    share = found["divergent_share"].item()
    yield Check(
        "divergences",
        _status(share >= MAX_DIVERGENT_SHARE),
        f"{share:.2%} of the transitions diverged.",
        "Raise target_accept, or narrow priors that reach absurd values.",
    )


def _whole_likelihood(idata: xr.DataTree, found: xr.Dataset) -> Iterator[Check]:
    error = found["compression_error"].item()
    yield Check(
        "compression",
        _status(error > MAX_COMPRESSION_ERROR),
        f"Sampled on {found['points_used'].item():,} of {found['points_given'].item():,} points; "
        f"the error in ln L scatters by {error:.3f}.",
        f"It must be at most {MAX_COMPRESSION_ERROR}: sample with compress=False.",
    )
    errors = found["monte_carlo_error"].to_series()
    widths = {name: idata["posterior"][name].std().item() for name in errors.index}
    if ratios := {name: errors[name] / width for name, width in widths.items() if width > 0}:
        worst = max(ratios, key=ratios.__getitem__)
        shown = [name for name in ratios if name in ("H0", worst)]
        yield Check(
            "Monte Carlo error",
            _status(
                ratios[worst] > _MAX_MONTE_CARLO_ERROR, ratios[worst] > _NOTABLE_MONTE_CARLO_ERROR
            ),
            "Finite samples and injections move the mean of "
            + " and of ".join(f"{n} by {errors[n]:.2g} ({ratios[n]:.2f} sd)" for n in shown)
            + "; no other moves more.",
            "Use more injections, or more samples per event.",
        )


def _railing(found: xr.Dataset) -> Iterator[Check]:
    nearness = found["nearness_to_end"]
    ends = nearness.to_series().loc[lambda ratio: ratio < _NOTABLE_NEARNESS].index
    named = ", ".join(f"{name} at its {end} end" for name, end in ends)
    yield Check(
        "railing",
        _status(
            (nearness.where(found["is_cosmological"]) < _LEAST_NEARNESS).any().item(), any(ends)
        ),
        f"The posterior piles up against the prior: {named}."
        if named
        else "No parameter piles up against an end of its prior.",
        "The prior, not the data, sets that limit: widen it, or quote a one-sided bound.",
    )


def _sums(name: str, found: dict[str, xr.DataArray]) -> Iterator[Check]:
    fewest, foot = found["fewest_effective_injections"].item(), found["wall_foot"].item()
    yield Check(
        "wall",
        _status(not fewest >= foot),
        f"{name}: at least {fewest:,.0f} effective injections, and the wall begins at {foot:,.0f}.",
        "The wall, not the data, shaped this posterior: use more injections.",
    )
    varying = found["varying_variance"].item()
    yield Check(
        "variance",
        _status(notable=varying > _NOTABLE_VARIANCE),
        f"{name}: the variance of ln L is {found['log_likelihood_variance'].item():.2g}, of which "
        f"{varying:.2g} differs between draws.",
        "Noise may reshape the posterior: use more injections, or more samples per event.",
    )
    sizes = found["effective_samples"].to_series()
    yield Check(
        "effective samples",
        _status(notable=sizes.min() < _MIN_EFFECTIVE_SAMPLES),
        f"{name}: {sizes.idxmin()} has the fewest effective samples, {sizes.min():.0f}.",
        f"Give more samples for the {np.sum(sizes < _MIN_EFFECTIVE_SAMPLES)} events that have "
        f"under {_MIN_EFFECTIVE_SAMPLES}.",
    )
    lost = found["lost_share"].to_series().sort_values(ascending=False)
    shown = lost[lost >= min(lost.max(), _NOTABLE_LOSS)].head(5)
    shares = ", ".join(f"{share:.0%} of {event}" for event, share in shown.items())
    yield Check(
        "coverage",
        _status(notable=lost.max() > _NOTABLE_LOSS),
        f"{name}: samples outside the injections' masses: {shares if lost.max() else 'none'}.",
        "They do not count. Injections over a wider range of masses would bring them back.",
    )


def _localised(name: str, found: dict[str, xr.DataArray]) -> Iterator[Check]:
    if "in_catalogue" in found:
        shares, left_out = found["in_catalogue"], found["galaxies_left_out"].item()
        yield Check(
            "catalogue",
            "ok",
            f"{name}: {shares.sum().item():.1f} of {shares.size} hosts are expected among the "
            f"{found['galaxies'].item():,} galaxies"
            + (f"; not used: {left_out}." if left_out else "."),
            "",
        )
    if "fewest_allowed_injections" in found:
        count, least = (
            found[k].item() for k in ("effective_injections", "fewest_allowed_injections")
        )
        yield Check(
            "injections",
            _status(not count >= least),
            f"{name}: {count:,.0f} effective injections, of the {least:,.0f} that are needed.",
            "Use more injections.",
        )
    if "share_without_distance" in found:
        lost = found["share_without_distance"].to_series()
        yield Check(
            "map distances",
            _status(notable=lost.max() > _NOTABLE_LOSS),
            f"{name}: {lost.max():.2%} of the map of {lost.idxmax()} has no distance, and no other "
            "map has more.",
            "Those pixels do not count.",
        )


def _processes(name: str, found: dict[str, xr.DataArray]) -> Iterator[Check]:
    for kind in ("mass", "rate"):
        if (count := found.get(f"events_at_{kind}_edge")) is not None:
            yield Check(
                f"{kind} GP edge",
                _status(count.item() > _MAX_EVENTS_AT_EDGE),
                f"{name}: {count.item():.2f} events lie at the edges of the {kind} GP's domain.",
                "An edge acts as a known scale and fakes a measurement: widen the domain.",
            )
        if (share := found.get(f"{kind}_unresolved_share")) is not None:
            yield Check(
                f"{kind} GP resolution",
                _status(share.item() > _MAX_UNRESOLVED_SHARE),
                f"{name}: {share.item():.0%} of the {kind} GP's length scales are too short for "
                "its basis.",
                "Give it a larger basis.",
            )
