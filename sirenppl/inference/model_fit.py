"""The numbers by which the report judges a model: could it have produced these events?"""

import math
from typing import Any

import numpy as np
from pymc.pytensorf import rvs_in_graph
from scipy import special

from sirenppl.data.columns import Array
from sirenppl.data.injections import Injections
from sirenppl.inference.details import FittedEvents
from sirenppl.inference.posterior import Posterior
from sirenppl.likelihoods.core import Siren
from sirenppl.numerics.evaluation import evaluate_fixed

_EDGE_BAND = 0.1
"""In ln(distance)."""
_RESOLUTION_DRAWS = 8
_SMALLEST_SPREAD = 1e-9


def measure(
    posterior: Posterior, siren: Siren, rows: Array, fitted: FittedEvents, terms: Array
) -> dict[str, Any]:
    """Diagnostics by label, at the positions `rows`, whose (draw, event) `terms` are given."""
    counted = posterior.counted[siren.name]
    z = fitted.values["z"][:, counted]
    distance = fitted.values["distance"][:, counted]
    names = np.array(siren.events)[counted]
    found: dict[str, Any] = {"counted_events": len(names)}
    if not len(names):
        return found
    for label, (nodes, below) in fitted.predicted.items():
        values = distance if label == "distance" else fitted.values[label][:, counted] * (1 + z)
        levels = predicted_levels(values, nodes, below)
        found[f"{label}_p"] = kolmogorov_test(levels, _effective_count(siren, len(names)))[1]
        found[f"{label}_median"] = np.median(values)
        found[f"{label}_predicted_median"] = np.interp(0.5, below.mean(axis=0), nodes)
        if label == "distance":
            found |= _least_likely_event(siren, levels, names)
    if isinstance(siren.selection, Injections):
        found["farthest_injection"] = farthest = siren.selection["luminosity_distance"].max()
        found["events_beyond_injections"] = np.sum(distance > farthest) / len(rows)
        found["found_injections"] = len(siren.selection)
    errors = siren.measured_distances[counted]
    found |= _strongest_edge(fitted, distance, float(np.median(errors[:, 1] / errors[:, 0])))
    if "mass_prior_shift" in siren.summaries:
        found["bias_per_shift"] = _bias_per_shift(fitted, z, terms[:, counted].sum(axis=1))
    found |= siren.summaries_given(_depth(fitted, z, distance))
    return found | _table_errors(posterior, siren, rows)


def predicted_levels(observed: Array, nodes: Array, below: Array) -> Array:
    """For (draw, event) values, the share of that draw's predicted detections below each."""
    return np.array([np.interp(o, nodes, b) for o, b in zip(observed, below, strict=True)])


def kolmogorov_test(levels: Array, count: float) -> tuple[float, float]:
    """The means over the draws of the Kolmogorov distance from uniform, and of its p-value.

    The p-value is Stephens's approximation for `count` independent values.
    """
    size = levels.shape[1]
    gaps = np.sort(levels, axis=1) - (np.arange(size) + 0.5) / size
    distances = np.abs(gaps).max(axis=1) + 0.5 / size
    root = math.sqrt(count)
    return distances.mean(), special.kolmogorov(distances * (root + 0.12 + 0.11 / root)).mean()


def _effective_count(siren: Siren, events: int) -> float:
    """A prediction from injections is itself a finite sample."""
    if isinstance(siren.selection, Injections):
        # About a quarter of the found injections count, under a population that is not theirs.
        return 1 / (1 / events + 4 / len(siren.selection))
    return events


def _least_likely_event(siren: Siren, levels: Array, names: Array) -> dict[str, Any]:
    """The event farthest in a tail of the predicted distances, which a Kolmogorov test misses."""
    tails = np.minimum(levels.mean(axis=0), 1 - levels.mean(axis=0)).clip(0)
    if isinstance(siren.selection, Injections):
        tails = tails + 4 / len(siren.selection)
    worst = tails.argmin()
    return {"outlier": str(names[worst]), "outlier_p": min(2 * len(names) * tails[worst], 1.0)}


def _strongest_edge(fitted: FittedEvents, distance: Array, error: float) -> dict[str, Any]:
    """The fixed redshift that gives the largest share of the information on its own distance.

    An edge with n events per unit of ln(distance) is located to 1 / n, or to sqrt(error / n) once
    the distances' errors blur it. The share is that precision times the posterior's variance.
    """
    shares = []
    for edge, at in zip(fitted.edges, fitted.edge_distances.T, strict=True):
        inner = at * math.exp(-_EDGE_BAND if edge.is_far else _EDGE_BAND)
        band = np.sort([at, inner], axis=0).T
        count = np.sum((distance >= band[:, :1]) & (distance <= band[:, 1:])) / len(at)
        if "distance" in fitted.predicted:
            share = np.diff(predicted_levels(band, *fitted.predicted["distance"])).mean()
            count = np.fmax(count, distance.shape[1] * share)
        density = count / _EDGE_BAND
        precision = density * min(density, 1 / max(error, _SMALLEST_SPREAD))
        shares.append(precision * np.log(at).var() if count else 0.0)
    strongest = fitted.edges[np.argmax(shares)]
    return {"edge": f"{strongest.name}, z = {strongest.z:.3g}", "edge_information": max(shares)}


def _depth(fitted: FittedEvents, z: Array, distance: Array) -> float:
    """Roughly, the redshift that holds 95% of the events, and of the detections in beta."""
    farther = 1.0
    if "distance" in fitted.predicted:
        nodes, below = fitted.predicted["distance"]
        farther = max(np.interp(0.95, below.mean(axis=0), nodes) / np.quantile(distance, 0.95), 1)
    return float(farther * np.quantile(z, 0.95))


def _bias_per_shift(fitted: FittedEvents, z: Array, log_likelihood: Array) -> float:
    """By how many standard deviations the fit moves, per unit of error in all ln(distances).

    That is the likelihood's own curvature times the posterior's width, since other data may share
    the cosmology.
    """
    node = max(np.searchsorted(fitted.relation_z, np.median(z)), 1)
    log_distance = np.log(fitted.relation[:, node])
    if (width := log_distance.std()) < _SMALLEST_SPREAD or len(np.unique(log_distance)) < 4:
        return 0.0
    bend = np.polyfit((log_distance - log_distance.mean()) / width, log_likelihood, 2)[0]
    return float(np.clip(-2 * bend, 0, 1) / width)


def _table_errors(posterior: Posterior, siren: Siren, rows: Array) -> dict[str, Any]:
    errors = siren.population.resolution_errors()
    kinds = ["rate", "mass"] if siren.sums else ["rate"]
    tensors = posterior.own([errors[kind] for kind in kinds])
    if rvs_in_graph(tensors):
        values = posterior.function(tensors)(rows[:: -(-len(rows) // _RESOLUTION_DRAWS)])
    else:
        values = evaluate_fixed(tensors, "The population")
    return {f"{kind}_table_error": np.median(v) for kind, v in zip(kinds, values, strict=True)}
