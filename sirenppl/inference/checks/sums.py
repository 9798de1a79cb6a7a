"""Whether the samples, the injections and the tables are fine enough for the likelihood."""

import numpy as np

from sirenppl.inference.checks.verdict import Stored, Verdict, status

_MIN_EFFECTIVE_SAMPLES = 10
_NOTABLE_LOSS = 0.05
_MOST_WITHOUT_DISTANCE = 0.2
_NOTABLE_MONTE_CARLO_ERROR = 0.25
_MAX_MONTE_CARLO_ERROR = 0.5
_NOTABLE_VARIANCE = 1.0
_MAX_UNRESOLVED_SHARE = 0.25
_MAX_TABLE_ERROR = {"mass": 0.002, "rate": 0.03}


def monte_carlo_error(fit: Stored) -> Verdict:
    errors = fit.array("monte_carlo_error").to_series()
    if errors.isna().any():
        raise KeyError("monte_carlo_error")
    widths = {name: fit.idata["posterior"][name].std().item() for name in errors.index}
    ratios = {name: errors[name] / width for name, width in widths.items() if width > 0}
    if not ratios:
        return Verdict("note", "No scalar varies, so none has a Monte Carlo error.", "")
    worst = max(ratios, key=ratios.__getitem__)
    shown = [name for name in ratios if name in ("H0", worst)]
    return Verdict(
        status(ratios[worst] > _MAX_MONTE_CARLO_ERROR, ratios[worst] > _NOTABLE_MONTE_CARLO_ERROR),
        "Finite samples and injections move the mean of "
        + " and of ".join(f"{n} by {errors[n]:.2g} ({ratios[n]:.2f} sd)" for n in shown)
        + "; no other moves more.",
        "Use more injections, or more samples per event.",
    )


def wall(siren: Stored) -> Verdict:
    fewest = siren.array("fewest_effective_injections").item()
    return Verdict(
        status(not fewest >= siren["wall_foot"]),
        f"at least {fewest:,.0f} effective injections, and the wall begins at "
        f"{siren['wall_foot']:,.0f}.",
        "The wall, not the data, shaped this posterior: use more injections.",
    )


def injections(siren: Stored) -> Verdict:
    count = siren.array("effective_injections").item()
    least = siren["fewest_allowed_injections"]
    return Verdict(
        status(not count >= least),
        f"{count:,.0f} effective injections, of the {least:,.0f} that are needed.",
        "Use more injections.",
    )


def variance(siren: Stored) -> Verdict:
    return Verdict(
        status(notable=siren["varying_variance"] > _NOTABLE_VARIANCE),
        f"the variance of ln L is {siren['log_likelihood_variance']:.2g}, of which "
        f"{siren['varying_variance']:.2g} differs between draws.",
        "Noise may reshape the posterior: use more injections, or more samples per event.",
    )


def effective_samples(siren: Stored) -> Verdict:
    sizes = siren.array("effective_samples").to_series()
    return Verdict(
        status(notable=sizes.min() < _MIN_EFFECTIVE_SAMPLES),
        f"{sizes.idxmin()} has the fewest effective samples, {sizes.min():.0f}.",
        f"Give more samples for the {np.sum(sizes < _MIN_EFFECTIVE_SAMPLES)} events that have "
        f"under {_MIN_EFFECTIVE_SAMPLES}.",
    )


def map_distances(siren: Stored) -> Verdict:
    lost = siren.array("share_without_distance").to_series()
    return Verdict(
        status(lost.max() > _MOST_WITHOUT_DISTANCE, lost.max() > _NOTABLE_LOSS),
        f"{lost.max():.2%} of the map of {lost.idxmax()} has no distance, and no other map has "
        "more.",
        "Those pixels do not count, though the host may lie there. Use the event's samples.",
    )


def gp_resolution(kind: str, siren: Stored) -> Verdict:
    share = siren[f"{kind}_unresolved_share"]
    return Verdict(
        status(share > _MAX_UNRESOLVED_SHARE),
        f"{share:.0%} of the {kind} GP's length scales are too short for its basis.",
        "Give it a larger basis.",
    )


def table_resolution(siren: Stored) -> Verdict:
    kinds = ["rate", *["mass"] * siren.has_masses]
    worst = max(kinds, key=lambda kind: siren[f"{kind}_table_error"] / _MAX_TABLE_ERROR[kind])
    error = siren[f"{worst}_table_error"]
    return Verdict(
        status(error > _MAX_TABLE_ERROR[worst]),
        f"the tables misplace {error:.2%} of the {worst} model.",
        "It has a feature that is narrower than the tables' cells. Widen the feature, or bring "
        "the model's ends closer together.",
    )
