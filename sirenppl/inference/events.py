"""What a result says of its events: their influence, their parameters, and the model's fit."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from sirenppl.data.columns import Array
from sirenppl.inference.comparison import pointwise_loo
from sirenppl.inference.groups import join_terms, scalar, stored
from sirenppl.inference.model_fit import kolmogorov_test, predicted_levels

_QUANTITIES = ("z", "distance", "mass_1", "mass_2")


def influence(idata: xr.DataTree, var_name: str = "H0") -> pd.DataFrame:
    """What each event does to a parameter, from the most informative down.

    `shift` is the posterior mean with the event less the mean without it. `information` is the
    share of one over the variance that is lost without it. Both come from Pareto-smoothed
    importance sampling, which is unreliable where `pareto_k` is above 0.7.
    """
    draws, found = scalar(idata, var_name), pointwise_loo(join_terms(idata))
    log_weights = found.log_weights.transpose("term", "chain", "draw").values
    weights = softmax(log_weights.reshape(len(log_weights), -1), axis=1)
    offsets = draws.values.ravel() - draws.values.mean()
    means = weights @ offsets
    information = 1 - offsets.var() / (weights @ offsets**2 - means**2)
    columns = {"shift": -means, "information": information, "pareto_k": found.pareto_k.values}
    table = pd.DataFrame(columns, pd.Index(found.pareto_k["term"].values, name="event"))
    return table.sort_values("information", ascending=False)


def event_summary(idata: xr.DataTree, probability: float = 0.9) -> pd.DataFrame:
    """Each event's redshift, distance (Mpc) and source-frame masses under the fitted model.

    The columns are (quantity, "low" or "median" or "high"), of an equal-tailed interval.
    """
    if not 0 < probability < 1:
        raise ValueError(f"probability must be between 0 and 1, got {probability}.")
    levels = {"low": (1 - probability) / 2, "median": 0.5, "high": (1 + probability) / 2}
    events, tables = stored(idata, "events"), []
    for name in _sirens(events):
        columns = {
            (quantity, label): np.quantile(events[f"{name}_{quantity}"], level, axis=0)
            for quantity in _QUANTITIES
            if f"{name}_{quantity}" in events
            for label, level in levels.items()
        }
        tables.append(pd.DataFrame(columns, pd.Index(events[f"{name}_event"].values, name="event")))
    return pd.concat(tables)


def predictive_check(idata: xr.DataTree) -> pd.DataFrame:
    """Whether the events' distances and detector-frame masses are those that the fit predicts.

    At each draw the events' values, weighted by the population, are held against the predicted
    distribution of detected mergers. `distance` is the mean Kolmogorov distance, and `p` the
    posterior predictive p-value. A small one, such as 0.01, shows a misfit; a good fit gives about
    0.5, since the same events made it.
    """
    rows = {}
    for name in _sirens(stored(idata, "events")):
        for quantity in _QUANTITIES:
            if f"{name}_{quantity}" in stored(idata, "predicted"):
                levels = predicted_levels(*observed_and_predicted(idata, name, quantity))
                rows[name, quantity] = kolmogorov_test(levels, levels.shape[1])
    index = pd.MultiIndex.from_tuples(rows, names=("likelihood", "quantity"))
    return pd.DataFrame(rows.values(), index, ["distance", "p"])


def observed_and_predicted(
    idata: xr.DataTree, name: str, quantity: str
) -> tuple[Array, Array, Array]:
    """The events' (draw, event) values; nodes; and the (draw, node) share predicted below them."""
    events, below = stored(idata, "events"), stored(idata, "predicted")[f"{name}_{quantity}"]
    stretch = 1 if quantity == "distance" else 1 + events[f"{name}_z"].values
    return events[f"{name}_{quantity}"].values * stretch, below[below.dims[1]].values, below.values


def _sirens(events: xr.Dataset) -> list[str]:
    return [str(k).removesuffix("_event") for k in events.coords if str(k).endswith("_event")]
