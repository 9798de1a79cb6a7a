"""Whether the selection and the fitted population could have produced the events."""

from sirenppl.hosts.extent import density_falls
from sirenppl.inference.checks.verdict import Stored, Verdict, status
from sirenppl.likelihoods.mass_selection import MOST_BIAS

# Three checks at this level fail under 1% of sound fits.
_LEAST_P = 0.003
_MOST_EVENTS_BEYOND = 0.5
_NOTABLE_LOSS = 0.05
_MOST_EDGE_INFORMATION = 0.1
_MAX_EVENTS_AT_GP_EDGE = 0.5
_MOST_UNEXPECTED_LOSS = 0.05


def distances(siren: Stored) -> Verdict:
    if "selection ignored" in siren.declared("measure") and "distance_p" not in siren:
        finding = "the selection is ignored, so nothing makes near events likelier to be detected."
        return Verdict("FAILED", finding, "This biases the fit: give the events' selection.")
    p = 2 * min(siren["distance_p"], siren["outlier_p"])
    observed = siren["distance_median"]
    predicted = siren["distance_predicted_median"]
    finding = f"the median distance is {observed:,.0f} Mpc, and {predicted:,.0f} is predicted"
    if p < _LEAST_P and 2 * siren["distance_p"] >= _LEAST_P:
        finding = f"the selection could hardly have detected {siren['outlier']} at its distance"
    stricter = "stricter" if observed < predicted else "looser"
    return Verdict(
        status(p < _LEAST_P),
        f"{finding} (p = {min(p, 1):.2g}).",
        f"The selection and the population cannot have produced these events. Was the events' "
        f"threshold {stricter} than the selection's? Else free the rate's evolution.",
    )


def masses(siren: Stored) -> Verdict:
    labels = ["mass_1", *["mass_2"] * ("mass_2_p" in siren)]
    worst = min(labels, key=lambda label: siren[f"{label}_p"])
    p = len(labels) * siren[f"{worst}_p"]
    return Verdict(
        status(p < _LEAST_P),
        f"the median detector-frame {worst} is {siren[f'{worst}_median']:.3g} solar masses, and "
        f"{siren[f'{worst}_predicted_median']:.3g} is predicted (p = {min(p, 1):.2g}).",
        "The mass model and the injections cannot have produced these masses. Free the model, or "
        "check that events and injections share a threshold and a frame.",
    )


def directions(siren: Stored) -> Verdict:
    failed = siren["direction_p"] < _LEAST_P
    return Verdict(
        status(failed),
        f"{siren['direction_observed']:.0%} of the events lie in a part of the sky where the "
        f"selection expects {siren['direction_expected']:.1%} (p = {siren['direction_p']:.2g})."
        if failed
        else "the events' directions agree with the selection.",
        "If they were chosen by direction, give selection.within(footprint), so that beta runs "
        "over the same sky.",
    )


def injection_reach(siren: Stored) -> Verdict:
    beyond = siren["events_beyond_injections"]
    # Of events and injections together, an event may be the farthest by chance.
    by_chance = 10 * siren["counted_events"] / siren["found_injections"]
    return Verdict(
        status(beyond > _MOST_EVENTS_BEYOND + by_chance),
        f"{beyond:.2f} events lie beyond the farthest injection, at "
        f"{siren['farthest_injection']:,.0f} Mpc.",
        "There beta counts no mergers, so the injections' end acts as a known scale. Use "
        "injections that reach wherever the events do.",
    )


def coverage(siren: Stored) -> Verdict:
    lost = siren.array("lost_share").to_series().sort_values(ascending=False)
    shown = lost[lost >= min(lost.max(), _NOTABLE_LOSS)].head(5)
    shares = ", ".join(f"{share:.0%} of {event}" for event, share in shown.items())
    return Verdict(
        status(lost.mean() > _NOTABLE_LOSS, lost.max() > _NOTABLE_LOSS),
        f"samples outside the injections' masses: {shares if lost.max() else 'none'}.",
        "They do not count. Injections over a wider range of masses would bring them back.",
    )


def redshift_edge(siren: Stored) -> Verdict:
    if "near_galaxies" in siren:
        near = siren["near_galaxies"]
        far = siren["far_galaxies"]
        if density_falls(near, far):
            return Verdict(
                "FAILED",
                f"the catalogue is declared complete, but up to z = {siren['depth_of_events']:.3g} "
                f"the near half of the volume has {near:,} galaxies, and the far half {far:,}.",
                "That fall acts as a known redshift. Declare sp.completeness.MagnitudeLimit.",
            )
    share = siren["edge_information"]
    return Verdict(
        status(share > _MOST_EDGE_INFORMATION),
        f"{siren['edge']}, gives {min(share, 1):.0%} of the information on the distance there.",
        "A fixed edge acts as a known redshift and fakes a measurement. Extend z_range beyond the "
        "events for every H0 in the prior, or give the catalogue a completeness and a z_range.",
    )


def gp_edge(kind: str, siren: Stored) -> Verdict:
    count = siren[f"events_at_{kind}_edge"]
    return Verdict(
        status(count > _MAX_EVENTS_AT_GP_EDGE),
        f"{count:.2f} events lie at the edges of the {kind} GP's domain.",
        "An edge acts as a known scale and fakes a measurement: widen the domain.",
    )


def fixed_masses(siren: Stored) -> Verdict:
    names = siren["fixed_masses"]
    return Verdict(
        status(notable=bool(names)),
        f"the fit takes {names} as known." if names else "no fixed mass sets the cosmology.",
        "A fixed mass acts as a known spectral line, so the errors hold only if it is exact. "
        "Give it a prior.",
    )


def mass_prior(siren: Stored) -> Verdict:
    bias = siren["mass_prior_shift"] * siren["bias_per_shift"]
    return Verdict(
        status(bias > MOST_BIAS),
        f"directions are fitted given the distances, with a mass slope of "
        f"{siren['mass_slope']:.2f}; the events' mass prior may move the fit by {bias:.2f} sd.",
        "This precision needs the masses: give posterior samples, a mass model and Injections.",
    )


def catalogue(siren: Stored) -> Verdict:
    shares = siren.array("in_catalogue")
    left_out = siren["galaxies_left_out"]
    return Verdict(
        "ok",
        f"{shares.sum().item():.1f} of {shares.size} hosts are expected among the "
        f"{siren['galaxies']:,} galaxies" + (f"; not used: {left_out}." if left_out else "."),
        "",
    )


def lost_galaxies(siren: Stored) -> Verdict:
    share = siren["unexpected_loss"]
    return Verdict(
        status(share > _MOST_UNEXPECTED_LOSS),
        f"{share:.0%} of the galaxies {siren['unexpected_loss_cause']}"
        if share
        else "no galaxy is lost but by the declared cuts.",
        "The completeness then describes another catalogue than the one that is used.",
    )
