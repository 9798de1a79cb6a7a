"""What the full data say about a fit's Monte Carlo sums, at some of its draws."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from sirenppl import pairing
from sirenppl.data.columns import Array
from sirenppl.inference.blocks import Block, blocks_of
from sirenppl.inference.progress import Phase
from sirenppl.likelihoods.core import Siren
from sirenppl.likelihoods.ops.weighted_sums import Factors
from sirenppl.likelihoods.points import PointSet
from sirenppl.likelihoods.sampled import SampledSums, relative_variance

EDGE_BAND = 0.05
"""The width of the band at a GP's edge, in ln m or ln(1 + z)."""
_EDGE_DRAWS = 32


class Moments(NamedTuple):
    """Sums over one set of points."""

    totals: Array
    """(draw, segment) sums of the weights."""
    concentration: Array
    """(draw, segment) sums of the squared shares: one over the effective number of points."""
    mean_variance: Array
    """The variance that the points' randomness gives each parameter's posterior mean."""
    varying: float
    """The variance that it gives ln L at a draw, less its mean over the draws."""


def moments(points: PointSet, factors: Factors, parameters: Array, phase: Phase) -> Moments:
    """The moments at draws with the given (draw, parameter) values.

    To first order, a point's error moves a posterior mean by the covariance of the parameter with
    the point's share. The estimate of that covariance is noisy, so its own variance is taken off.
    """
    centred = (parameters - parameters.mean(axis=0)).T / len(parameters)

    def measure(block: Block) -> tuple[Array, Array, Array, float]:
        shares, totals = block.shares()
        concentration = np.einsum("dp,dp->d", shares, shares)
        shares -= shares.mean(axis=0)
        varying = np.einsum("dp,dp->d", shares, shares)
        variance = np.sum((centred @ shares) ** 2, axis=1) - centred**2 @ varying
        return totals, concentration, variance, varying.mean()

    blocks = blocks_of(points, factors)
    totals, concentration = np.zeros((2, len(parameters), points.segments))
    variance, varying = np.zeros(len(centred)), 0.0
    for block, result in zip(blocks, phase.map(measure, blocks), strict=True):
        totals[:, block.segment] = result[0]
        concentration[:, block.segment] += result[1]
        variance, varying = variance + result[2], varying + result[3]
    return Moments(
        totals, concentration, points.influence**2 * variance, points.influence**2 * varying
    )


def compression_error(
    factors: dict[PointSet, Factors], subsets: dict[PointSet, Array], exact: dict[PointSet, Array]
) -> float:
    """The scatter across the draws of the subsets' error in ln L, given the exact sums."""
    error = np.zeros(1)
    with np.errstate(all="ignore"):
        for points, totals in exact.items():
            ratios = factors[points].sums(subsets[points], points.segments) / totals
            error = error + points.influence * np.log(ratios).sum(axis=1, where=totals != 0)
        return float(np.nan_to_num(error.std(), nan=np.inf))


def describe(
    siren: Siren,
    sums: SampledSums,
    factors: Factors,
    samples: Moments,
    injections: Moments,
    redshifts: Array,
) -> xr.Dataset:
    """One likelihood's diagnostics, under names that begin with its own.

    `redshifts` are the (draw, distance) redshifts of the tables in `factors`.
    """
    events = relative_variance(1.0, samples.concentration, sums.sample_counts)
    selection = relative_variance(1.0, injections.concentration[:, 0], sums.total)
    dimension = f"{siren.name}_event"
    found = {
        "lost_share": (dimension, sums.lost),
        "effective_samples": (dimension, 1 / np.median(samples.concentration, axis=0)),
        "effective_injections": 1 / np.median(selection),
        "fewest_effective_injections": 1 / selection.max(),
        "wall_foot": sums.wall_foot,
        "log_likelihood_variance": np.median(events.sum(axis=1) + len(sums.lost) ** 2 * selection),
        "varying_variance": samples.varying + injections.varying,
    }
    rows = slice(None, None, max(len(samples.totals) // _EDGE_DRAWS, 1))
    for kind, inner in _without_edges(siren, factors.rows(rows), redshifts[rows]).items():
        kept = inner.sums(sums.samples.points, len(sums.lost)) / samples.totals[rows]
        found[f"events_at_{kind}_edge"] = np.sum(1 - kept.clip(max=1), axis=1).mean()
    named = {f"{siren.name}_{label}": value for label, value in found.items()}
    return xr.Dataset(named, coords={dimension: siren.events})


def _without_edges(siren: Siren, factors: Factors, z: Array) -> dict[str, Factors]:
    """For each GP of the population, the factors with the bands at its edges emptied."""
    population, emptied = siren.population, {}
    if process := population.required_mass().process:
        low, high = process.domain
        log_m = factors.axes[:, :1] + factors.axes[:, 1:2] * np.arange(factors.primary.shape[2])
        inner = (log_m > low + EDGE_BAND) & (log_m < high - EDGE_BAND)
        emptied["mass"] = factors._replace(primary=factors.primary * inner[:, None])
        if isinstance(population.pairing, pairing.Independent | pairing.Broken):
            emptied["mass"] = emptied["mass"]._replace(secondary=factors.secondary * inner)
    if population.rate.process:
        inner = np.log1p(z) < math.log1p(population.rate.z_max) - EDGE_BAND
        emptied["rate"] = factors._replace(density=factors.density * inner)
    return emptied
