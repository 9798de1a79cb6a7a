"""The two ways to a result: the grid, and NUTS with its retries."""

import math

import numpy as np
import xarray as xr

from sirenppl.data.columns import Array
from sirenppl.inference import grid, provenance
from sirenppl.inference.backends.choice import Settings
from sirenppl.inference.charts import Chart
from sirenppl.inference.checks.sampler import MIN_ESS
from sirenppl.inference.fit import MAX_THIN, Fit
from sirenppl.inference.modes import Hopped, Hopper
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.progress import Phases
from sirenppl.inference.report import report
from sirenppl.inference.result import Recorder

_ATTEMPTS = 3
# By dimension, the most samples and injections for which the grid is quicker than compressing.
_MOST_POINTS_ON_A_GRID = {1: 1_000_000, 2: 300_000, 3: 100_000}
# Samples are smoothed, so their modes are broad and a coarser scan finds them.
_SCAN_NODES, _SCAN_NODES_OF_SAMPLES = 512, 128


def suits_grid(posterior: Posterior) -> bool:
    size = sum(len(points.points) for points in posterior.point_sets)
    return size <= _MOST_POINTS_ON_A_GRID.get(len(posterior.start), -1)


def by_grid(
    posterior: Posterior, shape: tuple[int, int], phases: Phases, rng: np.random.Generator
) -> tuple[xr.DataTree, Array]:
    """A result with `shape` = (chain, draw) independent draws, and their positions as rows."""
    if len(posterior.start) > grid.MAX_DIMENSIONS:
        raise ValueError(
            f"The grid takes up to {grid.MAX_DIMENSIONS} free numbers, and the model has "
            f"{len(posterior.start)}."
        )
    with phases("compile"):
        recorder, chart = Recorder(posterior), Chart.of_prior(posterior)
    with phases("grid"):
        try:
            found = grid.draw(posterior.density, recorder.evaluate, chart, math.prod(shape), rng)
        except grid.EmptyGridError:
            posterior.require_start()
            raise
    with phases("check") as phase:
        positions = found.rows.reshape(*shape, -1)
        idata = recorder.record(positions, found.values, posterior.full_data, phase, rng)
    stats = {"lp": found.values[0].reshape(shape), "diverging": np.zeros(shape, bool)}
    coords = {name: idata["posterior"][name] for name in ("chain", "draw")}
    idata["sample_stats"] = xr.Dataset({k: (tuple(coords), v) for k, v in stats.items()}, coords)
    idata["diagnostics"]["grid_error"] = found.error
    idata.attrs["method"] = "grid"
    idata["inputs"] = provenance.inputs(posterior, idata)
    if posterior.prior_rows is not None:
        idata.attrs["log_evidence"] = found.log_evidence
    return idata, found.rows


def by_nuts(fit: Fit, settings: Settings, thin: int | None) -> tuple[xr.DataTree, Array]:
    """A result from NUTS, sampled again with more care while that may mend it."""
    fit.explore(settings)
    recorder, step = Recorder(fit.posterior), thin or fit.needed_thin()
    # With fewer draws than this, no amount of thinning passes the test of convergence.
    can_converge = (
        thin is None and settings.chains > 1 and settings.draws * settings.chains > 2 * MIN_ESS
    )
    idata = None
    for attempt in range(1, _ATTEMPTS + 1):
        earlier = fit.chains
        try:
            fit.draw(settings._replace(draws=settings.draws * step))
            if not fit.chains.is_whole:
                raise KeyboardInterrupt
            idata, rows = _record(fit, recorder, step, _weigh_modes(fit, step))
            failures, before = report(idata).failures, (step, settings)
            if attempt == _ATTEMPTS:
                break
            if "compression" in failures:
                # Any other failure may be a symptom of this one.
                fit.refine(earlier, rows, attempt)
                continue
        except KeyboardInterrupt:
            if idata is None:
                if fit.chains is earlier:
                    raise
                idata, rows = _record(fit, recorder, step if fit.chains.is_whole else 1, None)
            idata["diagnostics"]["interrupted"] = 1
            break
        if "convergence" in failures and can_converge:
            step = max(fit.needed_thin(), step + 1) if step < MAX_THIN else 2 * MAX_THIN
        if "divergences" in failures:
            settings = settings._replace(target_accept=(1 + settings.target_accept) / 2)
        if {"wall", "modes"} & set(failures) or (step, settings) == before:
            break
    assert idata is not None
    return idata, rows


def _record(
    fit: Fit, recorder: Recorder, step: int, hopped: Hopped | None
) -> tuple[xr.DataTree, Array]:
    positions = hopped.positions if hopped else fit.chains.positions[:, ::step]
    with fit.phases("check") as phase:
        with fit.posterior.swapped_in(fit.subsets):
            values = recorder.evaluate(np.concatenate(positions))
        idata = recorder.record(positions, values, fit.subsets, phase, fit.rng)
    stats = fit.chains.stats
    kept = stats.isel(draw=slice(None, None, step))
    kept = kept.assign_coords({name: idata["posterior"][name] for name in ("chain", "draw")})
    if hopped:
        # These draws are no longer the chains', and the Metropolis steps do not diverge.
        kept = kept[["lp"]].copy(data={"lp": values[0].reshape(positions.shape[:2])})
        idata["diagnostics"]["mode_jumps"] = hopped.jumps
        idata["diagnostics"]["mode_drift"] = hopped.drift
    else:
        idata["diagnostics"]["divergent_share"] = stats["diverging"].mean()
    idata["sample_stats"] = kept
    idata.attrs |= {"method": "nuts", "thin": step}
    idata["inputs"] = provenance.inputs(fit.posterior, idata)
    return idata, np.concatenate(positions)


def _weigh_modes(fit: Fit, step: int) -> Hopped | None:
    posterior, positions = fit.posterior, fit.chains.positions[:, ::step]
    names = set().union(*(v for siren, v in posterior.cosmological.items() if siren.has_modes))
    places = [place for name, place in posterior.places.items() if name in names]
    if not places:
        return None
    are_smoothed = all(siren.sums for siren in posterior.sirens if siren.has_modes)
    nodes = _SCAN_NODES_OF_SAMPLES if are_smoothed else _SCAN_NODES
    with fit.phases("modes") as phase, posterior.swapped_in(fit.subsets):
        hopper = Hopper(posterior.density, Chart.of_prior(posterior), nodes, fit.rng)
        axes = [axis for place in places for axis in range(place.start, place.stop)]
        axes = [axis for axis in axes if hopper.separated(np.concatenate(positions), axis)]
        return hopper.hop(positions, axes, phase.update) if axes else None
