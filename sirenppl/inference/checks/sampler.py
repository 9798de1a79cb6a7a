"""Whether the draws are those of the model's posterior."""

import arviz as az
import numpy as np

from sirenppl.inference.checks.verdict import Stored, Verdict, status
from sirenppl.inference.fit import MAX_COMPRESSION_ERROR
from sirenppl.inference.grid import MAX_GRID_ERROR
from sirenppl.inference.modes import MAX_DRIFT, MIN_JUMPS

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.005
# The posterior's median distance from an end of the prior, over the prior's own.
_NOTABLE_NEARNESS = 0.4
_LEAST_NEARNESS = 0.15


def interrupted(fit: Stored) -> Verdict:
    remedy = "These are the draws made so far. Sample again for a whole result."
    return Verdict("FAILED", "The fit was interrupted.", remedy)


def grid(fit: Stored) -> Verdict:
    failed = fit["grid_error"] > MAX_GRID_ERROR
    return Verdict(
        status(failed),
        "The grid did not resolve the posterior." if failed else "Independent draws from a grid.",
        "Narrow the priors, or sample with method='nuts'.",
    )


def draws(fit: Stored) -> Verdict:
    sizes = fit.idata["posterior"].sizes
    count = sizes["chain"] * sizes["draw"]
    return Verdict(
        status(count < MIN_ESS),
        f"The result has {count:,} draws.",
        f"It takes {MIN_ESS} to judge a fit, or to quote an interval: take more.",
    )


def convergence(fit: Stored) -> Verdict:
    free = fit.idata["posterior"].to_dataset()[list(fit.array("free_variable").values)]
    with np.errstate(all="ignore"):
        r_hats = {name: v.fillna(np.inf).max().item() for name, v in az.rhat(free).items()}
        sizes = {name: v.fillna(0).min().item() for name, v in az.ess(free).items()}
    worst = max(r_hats, key=r_hats.__getitem__)
    slowest = min(sizes, key=sizes.__getitem__)
    return Verdict(
        status(r_hats[worst] > MAX_R_HAT or sizes[slowest] < MIN_ESS),
        f"Largest R-hat {r_hats[worst]:.3f} ({worst}); "
        f"smallest bulk ESS {sizes[slowest]:.0f} ({slowest}).",
        f"R-hat must be at most {MAX_R_HAT} and ESS at least {MIN_ESS}: take more draws, in two "
        "or more chains.",
    )


def modes(fit: Stored) -> Verdict:
    return Verdict(
        status(fit["mode_jumps"] < MIN_JUMPS or fit["mode_drift"] > MAX_DRIFT),
        f"The posterior has separate modes. Each draw made {fit['mode_jumps']:.0f} jumps along "
        f"them, and their weights last drifted by {fit['mode_drift']:.3f}.",
        "The modes' weights are not settled. With three free numbers or fewer, the grid "
        "weighs them exactly.",
    )


def divergences(fit: Stored) -> Verdict:
    return Verdict(
        status(fit["divergent_share"] >= MAX_DIVERGENT_SHARE),
        f"{fit['divergent_share']:.2%} of the transitions diverged.",
        "Raise target_accept, or narrow priors that reach absurd values.",
    )


def compression(fit: Stored) -> Verdict:
    return Verdict(
        status(fit["compression_error"] > MAX_COMPRESSION_ERROR),
        f"Sampled on {fit['points_used']:,} of {fit['points_given']:,} points; "
        f"the error in ln L scatters by {fit['compression_error']:.3f}.",
        f"It must be at most {MAX_COMPRESSION_ERROR}: sample with compress=False.",
    )


def railing(fit: Stored) -> Verdict:
    nearness = fit.array("nearness_to_end")
    ends = nearness.to_series().loc[lambda ratio: ratio < _NOTABLE_NEARNESS].index
    named = ", ".join(f"{name} at its {end} end" for name, end in ends)
    failed = (nearness.where(fit.array("is_cosmological")) < _LEAST_NEARNESS).any().item()
    return Verdict(
        status(failed, any(ends)),
        f"The posterior piles up against the prior: {named}."
        if named
        else "No parameter piles up against an end of its prior.",
        "Mend any failure above first. If there is none, the prior and not the data sets that "
        "limit: widen it, or quote a one-sided bound.",
    )
