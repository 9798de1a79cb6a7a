"""The DataTree of a fit."""

import arviz as az
import numpy as np
import pytensor.tensor as pt
import xarray as xr

from sirenppl.data.columns import Array
from sirenppl.inference import details, model_fit, monte_carlo
from sirenppl.inference.charts import Chart
from sirenppl.inference.fit import spread
from sirenppl.inference.posterior import Posterior, Subsets
from sirenppl.inference.progress import Phase
from sirenppl.inference.railing import railing
from sirenppl.inference.rates import local_rates
from sirenppl.likelihoods.core import Siren
from sirenppl.likelihoods.sampled import relative_variance

FORMAT_VERSION = 2
_CHECKED_DRAWS = 200
_FEWEST_CHECKED_DRAWS = 32


class Recorder:
    """Turns positions into named draws, pointwise terms, curves and diagnostics."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, model = posterior, posterior.model
        self._sampled = [(siren, siren.sums) for siren in posterior.sirens if siren.sums]
        self._curves = [name for siren in posterior.sirens for name in siren.curves]
        tensors = {("draws", v.name): v for v in (*model.free_RVs, *model.deterministics)}
        tensors |= {("terms", name): terms for name, terms in posterior.pointwise().items()}
        for _, sums in self._sampled:
            tensors |= {
                ("sums", p.name): posterior.sums(p) for p in (sums.injections, sums.squares)
            }
        self._summaries = {(s.name, k): v for s in posterior.sirens for k, v in s.summaries.items()}
        means = {key: v for key, v in self._summaries.items() if isinstance(v, pt.TensorVariable)}
        self._mean_keys, self._means = (
            list(means),
            posterior.function(posterior.own([*means.values()])),
        )
        self._keys = list(tensors)
        self.evaluate = posterior.function(list(tensors.values()), with_density=True)
        """From rows of positions to the log-probability, and then to what `record` needs."""

    def record(
        self,
        positions: Array,
        evaluated: list[Array],
        subsets: Subsets,
        phase: Phase,
        rng: np.random.Generator,
    ) -> xr.DataTree:
        """The result for (chain, draw, coordinate) positions that were evaluated on `subsets`."""
        rows = np.concatenate(positions)
        values: dict[str, dict[str, Array]] = {"draws": {}, "terms": {}, "sums": {}}
        for (group, name), array in zip(self._keys, evaluated[1:], strict=True):
            values[group][name] = array.reshape(positions.shape[:2] + array.shape[1:])
        draws = values["draws"]
        curves = {name: draws.pop(name) for name in self._curves}
        diagnostics = self._check(rows, draws, subsets, phase)
        selected = {}
        for siren, sums in self._sampled:
            found, square = (
                values["sums"][p.name][..., 0] for p in (sums.injections, sums.squares)
            )
            fewest = diagnostics[f"{siren.name}_fewest_effective_injections"]
            fewest[...] = min(fewest, 1 / relative_variance(found, square, sums.total).max())
            selected[siren] = found * np.exp(sums.log_selection_scale)
        draws |= local_rates(self._posterior, selected, rng)
        groups = {"posterior": draws, "log_likelihood": values["terms"], "curves": curves}
        tree = _labelled(self._posterior, groups)
        tree["diagnostics"] = diagnostics
        tree.attrs["sirenppl_format"] = FORMAT_VERSION
        return tree

    def _check(
        self, rows: Array, draws: dict[str, Array], subsets: Subsets, phase: Phase
    ) -> xr.Dataset:
        checked = spread(np.arange(len(rows)), _CHECKED_DRAWS)
        medians = Chart.of_prior(self._posterior).centre
        parts = [self._summarise(rows[checked]), railing(self._posterior, rows, medians)]
        if not self._sampled:
            return xr.merge(parts)
        scalars = {name: array.ravel() for name, array in draws.items() if array.ndim == 2}
        parameters = np.reshape(list(scalars.values()), (len(scalars), len(rows))).T[checked]
        factors = self._posterior.factors(rows[checked])
        exact = {}
        for siren, sums in self._sampled:
            for points in (sums.samples, sums.injections):
                exact[points] = monte_carlo.moments(points, factors[points], parameters, phase)
            found = exact[sums.samples], exact[sums.injections]
            (z,) = self._posterior.at_rows([sums.space.z], rows[checked])
            parts.append(monte_carlo.describe(siren, sums, factors[sums.samples], *found, z))
            parts.append(self._resolution(siren, rows))
        totals = {points: found.totals for points, found in exact.items()}
        for siren, sums in self._sampled:
            totals[sums.samples] = totals[sums.samples] * self._posterior.counted[siren.name]
        variance = np.sum([found.mean_variance for found in exact.values()], axis=0)
        overall = {
            "compression_error": monte_carlo.compression_error(factors, dict(subsets), totals),
            "points_used": sum(len(subsets[points]) for points in exact),
            "points_given": sum(len(points.points) for points in exact),
            "monte_carlo_error": ("parameter", np.sqrt(variance.clip(0))),
        }
        return xr.merge([*parts, xr.Dataset(overall, {"parameter": list(scalars)})])

    def _summarise(self, rows: Array) -> xr.Dataset:
        means = [values.mean(axis=0) for values in self._means(rows)]
        found = self._summaries | dict(zip(self._mean_keys, means, strict=True))
        return xr.Dataset(
            {
                f"{name}_{label}": ([f"{name}_event"][: np.ndim(value)], value)
                for (name, label), value in found.items()
            },
            {f"{siren.name}_event": siren.events for siren in self._posterior.sirens},
        )

    def _resolution(self, siren: Siren, rows: Array) -> xr.Dataset:
        """For each GP, the share of draws with a length scale below what its basis resolves."""
        shares = {}
        for kind in ("mass", "rate"):
            if process := getattr(siren.population, kind).process:
                (lengths,) = self._posterior.at_rows([process.length_scale], rows)
                unresolved = np.mean(lengths < process.shortest_resolved)
                shares[f"{siren.name}_{kind}_unresolved_share"] = unresolved
        return xr.Dataset(shares)


def judge_model(
    idata: xr.DataTree, posterior: Posterior, rows: Array, rng: np.random.Generator, keep: bool
) -> None:
    """Hold the events against the fitted model. With `keep`, add `events` and `predicted`."""
    checked = spread(np.arange(len(rows)), _CHECKED_DRAWS if keep else _FEWEST_CHECKED_DRAWS)
    factors = posterior.factors(rows[checked])
    events = xr.Dataset()
    predicted = xr.Dataset()
    for siren in posterior.sirens:
        fitted = details.fit_events(posterior, siren, rows[checked], factors, rng)
        terms = np.concatenate(idata["log_likelihood"].dataset[siren.name].values)[checked]
        found = model_fit.measure(posterior, siren, rows[checked], fitted, terms)
        for label, value in found.items():
            idata["diagnostics"][f"{siren.name}_{label}"] = value
        if keep:
            events.update(details.events_group(siren, fitted))
            predicted.update(details.predicted_group(siren, fitted))
    if keep and posterior.sirens:
        idata["events"] = events
        idata["predicted"] = predicted


def add_details(idata: xr.DataTree, posterior: Posterior, rows: Array) -> None:
    """Add the group `prior`, and each event's likelihood of H0, to the result."""
    if posterior.prior_rows is not None:
        variables = [*posterior.model.free_RVs, *posterior.model.deterministics]
        values = posterior.function(variables)(posterior.prior_rows)
        draws = {v.name: value[None] for v, value in zip(variables, values, strict=True)}
        idata["prior"] = _labelled(posterior, {"prior": draws})["prior"]
    if posterior.sirens:
        likeliest = rows[np.argmax(idata["sample_stats"].dataset["lp"].values)]
        scans = details.scans(posterior, likeliest, Chart.of_prior(posterior))
        idata["events"] = idata["events"].to_dataset().merge(scans)


def _labelled(posterior: Posterior, groups: dict[str, dict[str, Array]]) -> xr.DataTree:
    model = posterior.model
    dims = {name: list(dims) for name, dims in model.named_vars_to_dims.items()}
    coords = {name: np.array(values) for name, values in model.coords.items() if values}
    return az.from_dict(
        {k: group for k, group in groups.items() if group}, dims=dims, coords=coords
    )
