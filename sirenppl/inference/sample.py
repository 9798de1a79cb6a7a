"""The fast way to a model's posterior."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr

from sirenppl.data.calls import checked_call, warn
from sirenppl.inference import provenance
from sirenppl.inference.backends.choice import Settings, choose
from sirenppl.inference.fit import Fit
from sirenppl.inference.methods import by_grid, by_nuts, suits_grid
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.progress import Phases
from sirenppl.inference.report import checked_acceptances, report
from sirenppl.inference.result import add_details, judge_model
from sirenppl.likelihoods.core import sirens_in
from sirenppl.numerics.threads import one_at_a_time, using_cores

# A GP's posterior needs short steps. A sharp mass edge makes ln L rough, and a high target would
# then shrink the step until it resolves single samples.
_ACCEPT_WITH_GP, _ACCEPT_WITHOUT = 0.92, 0.82

ensemble_rng: ContextVar[np.random.Generator | None] = ContextVar("ensemble_rng", default=None)
"""Within a realisation, it seeds the fits that are given no seed."""


@one_at_a_time
@checked_call
def sample(
    draws: int = 1000,
    *,
    chains: int = 4,
    random_seed: int | np.random.Generator | None = None,
    method: Literal["auto", "grid", "nuts"] = "auto",
    backend: Literal["auto", "numba", "jax"] = "auto",
    tune: int = 300,
    target_accept: float | None = None,
    thin: int | None = None,
    compress: bool = True,
    details: bool | None = None,
    leave_out: str | Collection[str] = (),
    accept: str | Collection[str] = (),
    initvals: Mapping[str, Any] | None = None,
    cores: int | None = None,
    progressbar: bool = True,
    quiet: bool = False,
    model: pm.Model | None = None,
) -> xr.DataTree:
    """Draw from the posterior of the current model, and say whether the fit can be trusted.

    Up to three free numbers are drawn independently, through a grid. More are sampled by NUTS,
    which is run again with more care, twice at most, if it fails on convergence, divergences or
    compression. If its main chains are interrupted, the draws so far are returned.

    Parameters
    ----------
    draws, chains
        The result has `draws` in each of `chains`.
    random_seed
        The same seed gives the same result, on any number of cores. The result records it.
    method
        By default the grid, unless there are more than three free numbers, or so many posterior
        samples that NUTS on a subset is quicker.
    backend
        nutpie on Numba, or NumPyro on JAX. By default JAX where it sees a GPU.
    tune, target_accept
        NUTS's settings. Tuning is short because a pilot has already found the posterior's shape.
        The target is 0.92 for a model with a GP, and 0.82 without.
    thin
        Transitions per kept draw. By default, up to 5, as many as the pilot's mixing asks for,
        and 10 if that fails to converge.
    compress
        Whether to sample on a weighted subset of large data, which is checked against all of them.
    details
        Whether to record the groups `prior`, `events` and `predicted`, which figures need. By
        default it does, except within an ensemble, where it is also quiet.
    leave_out
        Events whose terms are recorded, but do not count.
    accept
        Names of the report's checks of the model that may fail, such as "masses" for a wrong mass
        model in a study of bias. The result records them.
    initvals
        Starting values by variable name.
    cores
        By default, all that are available.
    progressbar, quiet
        `quiet` hides the report too. A failed fit warns in any case.

    Returns
    -------
    ArviZ's groups, and `curves`, `diagnostics` and `inputs`.
    """
    counts = {"draws": draws, "chains": chains, "tune": tune, "thin": thin, "cores": cores}
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and count > 0):
            raise ValueError(f"{name} must be a positive integer, got {count!r}.")
    if target_accept is not None and not 0 < target_accept < 1:
        raise ValueError(f"target_accept must be between 0 and 1, got {target_accept}.")
    if method not in ("auto", "grid", "nuts"):
        raise ValueError(f"method must be 'auto', 'grid' or 'nuts', got {method!r}.")
    accepted = checked_acceptances(accept)
    model = model or pm.Model.get_context(error_if_none=False)
    if model is None:
        raise TypeError("Call sp.sample inside `with pm.Model():`, or give it `model=`.")
    details = ensemble_rng.get() is None if details is None else details
    if spare := ensemble_rng.get():
        quiet, random_seed = True, spare if random_seed is None else random_seed
    if not isinstance(random_seed, int | np.integer):
        random_seed = int(np.random.default_rng(random_seed).integers(2**63))
    rng = np.random.default_rng(random_seed)
    leave_out = [leave_out] if isinstance(leave_out, str) else leave_out
    phases = Phases(progressbar and not quiet)
    if target_accept is None:
        has_gp = any(siren.population.processes for siren in sirens_in(model))
        target_accept = _ACCEPT_WITH_GP if has_gp else _ACCEPT_WITHOUT
    settings = Settings(chains, tune, draws, target_accept=target_accept)
    with using_cores(cores):
        posterior = Posterior(model, initvals, int(rng.integers(2**32)), choose(backend), leave_out)
        if method == "grid" or (method == "auto" and suits_grid(posterior)):
            idata, rows = by_grid(posterior, (chains, draws), phases, rng)
        else:
            idata, rows = by_nuts(Fit(posterior, phases, rng, compress), settings, thin)
        # An interrupt here must not cost the draws.
        with phases("details"), suppress(KeyboardInterrupt):
            judge_model(idata, posterior, rows, rng, keep=details)
            if details:
                add_details(idata, posterior, rows)
    idata.attrs |= {"backend": posterior.backend, "random_seed": str(random_seed)}
    idata.attrs["accepted"] = ", ".join(accepted)
    idata.attrs.update(provenance.versions(posterior).items())
    idata.attrs |= {f"{title}_seconds": seconds for title, seconds in phases.seconds.items()}
    verdict = report(idata)
    if not quiet:
        print(verdict)
    if not verdict.trusted:
        warn(f"The fit failed its checks ({verdict.objections}): see sp.report(idata).")
    return idata
