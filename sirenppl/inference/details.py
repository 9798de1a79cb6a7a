"""The groups of a result that describe single events, predictions and the prior."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from pymc.pytensorf import rvs_in_graph

from sirenppl.data.columns import Array
from sirenppl.inference import charts
from sirenppl.inference.posterior import Posterior
from sirenppl.likelihoods import portraits
from sirenppl.likelihoods.core import Siren
from sirenppl.likelihoods.sightlines import portraits as line_portraits
from sirenppl.numerics.parameters import Tensor

_SCAN_NODES, _SCAN_NODES_OF_SAMPLES = 256, 48
_RELATION_NODES, _RELATION_REACH = 32, 1.15
_SIGHT = ("sight_z", "missing", "catalogued")


def events_and_predictions(
    posterior: Posterior, rows: Array, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """The groups `events` and `predicted`, whose dimension `sample` runs over the rows."""

    def at_draws(tensors: Sequence[Tensor]) -> list[Array]:
        return posterior.function(posterior.own(tensors))(rows)

    events, predicted, factors = xr.Dataset(), xr.Dataset(), posterior.factors(rows)
    for siren in posterior.sirens:
        name, dimension = siren.name, f"{siren.name}_event"
        if sums := siren.sums:
            (z,) = at_draws([sums.space.z])
            found = portraits.portray(sums, factors[sums.samples], z, rng)
            shares = portraits.predict(sums, factors[sums.injections])
        else:
            assert siren.sightlines
            found = line_portraits.portray(siren.sightlines, at_draws, rng)
            shares = line_portraits.predict(siren.sightlines, at_draws)
        events.coords[dimension] = siren.events
        for label, values in found.items():
            dims = (dimension, "node") if label in _SIGHT else ("sample", dimension)
            events[f"{name}_{label}"] = dims, values.astype(np.float32)
        measured = np.array([_measured_distance(event) for event in siren.observed.values()])
        events[f"{name}_measured_distance"] = dimension, measured[:, 0]
        events[f"{name}_distance_error"] = dimension, measured[:, 1]
        z = np.linspace(0, _RELATION_REACH * np.quantile(found["z"], 0.995), _RELATION_NODES)
        (distances,) = at_draws([siren.cosmology.gw_distance(z)])
        events[f"{name}_relation"] = ("sample", f"{name}_relation_z"), distances
        events.coords[f"{name}_relation_z"] = z
        for label, (nodes, below) in shares.items():
            axis = f"{name}_{label}_node"
            predicted[f"{name}_{label}"] = ("sample", axis), below.astype(np.float32)
            predicted.coords[axis] = nodes
    return {"events": events, "predicted": predicted}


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


def _measured_distance(event: object) -> tuple[float, float]:
    if isinstance(event, dict):
        return event["luminosity_distance"].mean(), event["luminosity_distance"].std()
    return event.measured_distance()  # type: ignore[attr-defined]
