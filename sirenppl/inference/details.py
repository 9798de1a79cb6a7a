"""The groups of a result that describe single events, predictions and the prior."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from pymc.pytensorf import rvs_in_graph

from sirenppl.data.columns import Array
from sirenppl.inference import charts
from sirenppl.inference.posterior import Posterior
from sirenppl.likelihoods import portraits
from sirenppl.likelihoods.core import RedshiftEdge, Siren
from sirenppl.likelihoods.ops.weighted_sums import Factors
from sirenppl.likelihoods.points import PointSet
from sirenppl.likelihoods.sightlines import portraits as line_portraits

_SCAN_NODES, _SCAN_NODES_OF_SAMPLES = 256, 48
_RELATION_NODES, _RELATION_REACH = 32, 1.15
_SIGHT = ("sight_z", "missing", "catalogued")


class FittedEvents(NamedTuple):
    """One likelihood's events and predictions, with a row for each of some posterior draws."""

    values: dict[str, Array]
    """One draw of each event's `z`, `distance` and source masses; and its line of sight."""
    predicted: dict[str, tuple[Array, Array]]
    """For the distance and the detector-frame masses: nodes, and the share detected below each."""
    relation_z: Array
    relation: Array
    """The GW luminosity distance at `relation_z`."""
    edges: list[RedshiftEdge]
    edge_distances: Array
    """(draw, edge), in Mpc."""


def fit_events(
    posterior: Posterior,
    siren: Siren,
    rows: Array,
    factors: Mapping[PointSet, Factors],
    rng: np.random.Generator,
) -> FittedEvents:
    at_draws = partial(posterior.at_rows, rows=rows)
    if sums := siren.sums:
        (z,) = at_draws([sums.space.z])
        values = portraits.portray(sums, factors[sums.samples], z, rng)
        predicted = portraits.predict(sums, factors[sums.injections])
    else:
        assert siren.sightlines
        values = line_portraits.portray(siren.sightlines, at_draws, rng)
        predicted = line_portraits.predict(siren.sightlines, at_draws)
    z = np.linspace(0, _RELATION_REACH * np.quantile(values["z"], 0.995), _RELATION_NODES)
    edges = siren.redshift_edges()
    (distances,) = at_draws([siren.cosmology.gw_distance(np.append(z, [e.z for e in edges]))])
    relation, edge_distances = np.split(distances, [len(z)], axis=1)
    return FittedEvents(values, predicted, z, relation, edges, edge_distances)


def events_group(siren: Siren, fitted: FittedEvents) -> xr.Dataset:
    """A likelihood's part of the group `events`, whose dimension `sample` runs over the draws."""
    name = siren.name
    dimension = f"{name}_event"
    events = xr.Dataset(coords={dimension: siren.events, f"{name}_relation_z": fitted.relation_z})
    for label, values in fitted.values.items():
        dims = (dimension, "node") if label in _SIGHT else ("sample", dimension)
        events[f"{name}_{label}"] = dims, values.astype(np.float32)
    events[f"{name}_measured_distance"] = dimension, siren.measured_distances[:, 0]
    events[f"{name}_distance_error"] = dimension, siren.measured_distances[:, 1]
    events[f"{name}_relation"] = ("sample", f"{name}_relation_z"), fitted.relation
    return events


def predicted_group(siren: Siren, fitted: FittedEvents) -> xr.Dataset:
    predicted = xr.Dataset()
    for label, (nodes, below) in fitted.predicted.items():
        axis = f"{siren.name}_{label}_node"
        predicted[f"{siren.name}_{label}"] = ("sample", axis), below.astype(np.float32)
        predicted.coords[axis] = nodes
    return predicted


def scans(posterior: Posterior, centre: Array, chart: charts.Chart) -> xr.Dataset:
    """Each event's ln L across the prior of H0, with the other parameters at `centre`."""
    found = xr.Dataset()
    for siren in posterior.sirens:
        (H0,) = posterior.own([siren.cosmology.H0])
        places = [posterior.places[rv.name] for rv in rvs_in_graph([H0])]
        if len(places) == 1 and places[0].stop - places[0].start == 1:
            count, axis = _SCAN_NODES_OF_SAMPLES if siren.sums else _SCAN_NODES, places[0].start
            rows = np.tile(centre, (count, 1))
            rows[:, axis] = chart.along(axis, (np.arange(count) + 0.5) / count)
            nodes, terms = posterior.function([H0, posterior.terms[siren.name]])(rows)
            found[f"{siren.name}_H0_scan"] = _scan(siren, nodes, terms)
    return found


def _scan(siren: Siren, nodes: Array, terms: Array) -> xr.DataArray:
    coords = {f"{siren.name}_H0": nodes, f"{siren.name}_event": siren.events}
    return xr.DataArray(terms.astype(np.float32), coords)
