"""LOO and WAIC over all of a model's terms, and the comparison of models by them."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy.special import logsumexp

from sirenppl.data.calls import list_names, warn
from sirenppl.inference.groups import by_term, join_terms
from sirenppl.inference.report import report
from sirenppl.inference.sample import sample
from sirenppl.likelihoods.core import same_selection

_MAX_WAIC_VARIANCE = 0.4


class WAIC(az.ELPDData):
    _kind = "waic"


def waic(idata: xr.DataTree) -> az.ELPDData:
    """The widely applicable information criterion on the log scale, in the form of `az.loo`.

    Each term gives ln of its mean likelihood less the variance of its logarithm (Vehtari, Gelman
    and Gabry 2017, arXiv:1507.04544). A warning names the terms for which that is unreliable.
    """
    terms = _joined(idata)["log_likelihood"].dataset["joint"]
    draws = terms.sizes["chain"] * terms.sizes["draw"]
    penalty = terms.var(("chain", "draw"), ddof=1)
    elpd = logsumexp(terms, axis=(0, 1), b=1 / draws) - penalty
    if doubtful := list(terms["term"].values[~(penalty <= _MAX_WAIC_VARIANCE)]):
        warn(
            f"WAIC is unreliable for {list_names(doubtful)}: ln L has a variance above "
            f"{_MAX_WAIC_VARIANCE}. Use LOO."
        )
    return WAIC(
        elpd=elpd.sum(skipna=False).item(),
        se=float(np.sqrt(elpd.size * elpd.values.var(ddof=1))),
        p=penalty.sum(skipna=False).item(),
        n_samples=draws,
        n_data_points=elpd.size,
        scale="log",
        warning=bool(doubtful),
        good_k=None,
        elpd_i=elpd,
    )


def loo(idata: xr.DataTree, refit: pm.Model | None = None, **options: Any) -> az.ELPDData:
    """`az.loo` over all of a result's terms, with a warning that names those of high Pareto k.

    Parameters
    ----------
    refit
        The model of `idata`. It is sampled again without each of those events, whose terms then
        are exact. `options` go to `sp.sample`.
    """
    joined = _joined(idata)
    found = pointwise_loo(joined)
    if refit is not None:
        wrapper = _Refits(refit, idata_orig=joined, sample_kwargs={"quiet": True} | options)
        found = az.reloo(wrapper, found, k_threshold=found.good_k, pointwise=True)
    elif options:
        raise TypeError(f"{list(options)} are for refits: give refit=model.")
    if high := high_pareto_k(found):
        warn(
            f"LOO is unreliable for {list_names(high)}: Pareto k is above {found.good_k:.2f}. "
            "sp.loo(idata, refit=model) leaves them out exactly."
        )
    return found


def compare(
    results: Mapping[str, xr.DataTree],
    ic: Literal["loo", "waic"] = "loo",
    *,
    refit: Mapping[str, pm.Model] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Rank fits of the same data, as `az.compare` does, which takes the `options`.

    All of a model's likelihoods count. Results whose terms are not densities of the same data,
    under the same selection, are refused. `refit` gives models by name, for `sp.loo`.

    Returns
    -------
    ArviZ's table. `high_pareto_k` names the events whose LOO is unreliable, `failed` the checks of
    `sp.report` that failed or could not run, and `log_evidence` comes from fits on the grid.
    """
    if ic not in ("loo", "waic"):
        raise ValueError(f"ic must be 'loo' or 'waic', got {ic!r}.")
    if not isinstance(results, Mapping) or len(results) < 2:
        raise TypeError("compare takes a dict from names to two or more results of sp.sample.")
    if unknown := [name for name in refit or {} if name not in results or ic != "loo"]:
        raise ValueError(f"refit is for LOO, by the names of the results: got {unknown}.")
    order = _common_terms(results)
    scores = {}
    for name, idata in results.items():
        scores[name] = score = loo(idata, (refit or {}).get(name)) if ic == "loo" else waic(idata)
        score.elpd_i = score.elpd_i.sel(term=order)
    table = az.compare(scores, **options)
    if ic == "loo":
        table["high_pareto_k"] = {k: ", ".join(high_pareto_k(v)) for k, v in scores.items()}
    table["failed"] = {name: report(idata).objections for name, idata in results.items()}
    evidence = {name: idata.attrs.get("log_evidence", np.nan) for name, idata in results.items()}
    if np.isfinite(list(evidence.values())).any():
        table["log_evidence"] = evidence
    return table


def pointwise_loo(joined: xr.DataTree) -> az.ELPDData:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")
        return az.loo(joined, pointwise=True)


def high_pareto_k(found: az.ELPDData) -> list[str]:
    return list(map(str, found.pareto_k["term"].values[found.pareto_k > found.good_k]))


class _Refits(az.SamplingWrapper):
    def sel_observations(self, idx: int) -> tuple[str, str]:
        term = str(self.idata_orig["log_likelihood"]["term"].values[idx])
        return term, term

    def sample(self, modified_observed_data: str) -> xr.DataTree:
        options = {"random_seed": int(self.idata_orig.attrs["random_seed"])} | self.sample_kwargs
        refit = sample(model=self.model, leave_out=modified_observed_data, details=False, **options)
        if not by_term(refit, "hash").equals(by_term(self.idata_orig, "hash")):
            raise ValueError("The model to refit has other data than the result.")
        return refit

    def get_inference_data(self, fitted_model: xr.DataTree) -> xr.DataTree:
        return join_terms(fitted_model)

    def log_likelihood__i(self, excluded_obs: str, idata__i: xr.DataTree) -> xr.DataArray:
        return idata__i["log_likelihood"].dataset["joint"].sel(term=excluded_obs)


def _joined(idata: xr.DataTree) -> xr.DataTree:
    joined = join_terms(idata)
    if "inputs" in idata.children:
        counted = by_term(idata, "counted")
        if left_out := list(counted.index[counted == 0]):
            raise ValueError(f"This fit leaves out {list_names(left_out)}: use one of all events.")
    return joined


def _common_terms(results: Mapping[str, xr.DataTree]) -> list[str]:
    for name, idata in results.items():
        if "inputs" not in getattr(idata, "children", ()):
            raise ValueError(f"{name!r} is no result of sp.sample, so its data are unknown.")
    (first, reference), *others = results.items()
    terms = by_term(reference, "hash").index
    for name, idata in others:
        refusal = f"{first!r} and {name!r} cannot be compared"
        if odd := list(terms.symmetric_difference(by_term(idata, "hash").index)):
            raise ValueError(f"{refusal}: only one of them has {list_names(odd)}.")
        ours, theirs = (by_term(result, "measure")[terms] for result in (reference, idata))
        if odd := list(terms[ours != theirs]):
            raise ValueError(
                f"{refusal}: for {list_names(odd)}, the first has the density of "
                f"{ours[odd[0]]}, and the second of {theirs[odd[0]]}."
            )
        if odd := list(terms[by_term(reference, "hash") != by_term(idata, "hash")[terms]]):
            raise ValueError(
                f"{refusal}: their data for {list_names(odd)} differ. Fit the same localisations, "
                "or the same samples with the same prior."
            )
        ours, theirs = (_selections(result)[terms] for result in (reference, idata))
        if odd := [term for term in terms if not same_selection(ours[term], theirs[term])]:
            raise ValueError(
                f"{refusal}: for {list_names(odd)} their selections differ, and each term is "
                f"divided by its selection's beta. They are {ours[odd[0]][0]} and "
                f"{theirs[odd[0]][0]}. Fit both with the same one."
            )
    return list(terms)


def _selections(idata: xr.DataTree) -> pd.Series:
    """Each term's selection, as its text and its hash."""
    texts, hashes = (by_term(idata, label).fillna("") for label in ("selection", "selection_hash"))
    return pd.Series(zip(texts, hashes, strict=True), texts.index)
