"""Which prior an analysis's samples were drawn under: from the file, its release, or the user."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from sirenppl.data.columns import Array
from sirenppl.data.priors import PRIOR_NAMES, DistancePrior, chosen_prior
from sirenppl.readers import declared
from sirenppl.readers.analyses import Analysis

_EUCLIDEAN, _SOURCE_FRAME = DistancePrior("power"), DistancePrior("source_frame")
_RESAMPLED = re.compile(r"(?<![a-z])(no)?cosmo(?![a-z])")
_SAMPLED_IN_SOURCE_FRAME = re.compile(r"IGWN-GWTC[45]p\d")
_LABEL_OF_O3 = re.compile(r"C01:|PublicationSamples")


class SamplingPrior(NamedTuple):
    distance: Callable[[Array], Array]
    masses: declared.MassPrior
    reason: str


def sampling_prior(analysis: Analysis, file_name: str, choice: Any, insists: bool) -> SamplingPrior:
    """The user's `choice` settles a doubt. It overrules a file only if it `insists`."""
    own = {analysis.label: analysis.priors.get(analysis.label, {})}
    priors = (
        own if own[analysis.label] or "mixed" not in analysis.label.lower() else analysis.priors
    )
    masses = {declared.mass_prior(entries) for entries in priors.values()} - {None}
    if len(masses) > 1:
        raise ValueError(f"the analyses that {analysis.label} mixes have different mass priors.")
    mass_prior = masses.pop() if masses else None
    if choice is not None and insists:
        return SamplingPrior(chosen_prior(choice), mass_prior or declared.MassPrior(), "given")
    distance, reason = _settled(analysis, file_name, priors)
    if distance and not mass_prior and analysis.layout == "bilby":
        distance, reason = None, "it declares no prior on the masses"
    if distance is None and choice is None:
        raise ValueError(
            f"{reason}. Give prior=, one of {PRIOR_NAMES} or a function of distance. Undeclared "
            "masses are then taken as flat in the detector frame."
        )
    if distance and choice is not None and chosen_prior(choice) != distance:
        raise ValueError(
            f"its prior is {distance} ({reason}), which is not the prior= that was given. To "
            "overrule a file, give prior= as a dict by event name."
        )
    reason = reason if distance else "given"
    return SamplingPrior(
        distance or chosen_prior(choice), mass_prior or declared.MassPrior(), reason
    )


def _settled(analysis: Analysis, file_name: str, priors: Any) -> tuple[DistancePrior | None, str]:
    """The distance prior and why; or None, and why it is in doubt."""
    if analysis.layout == "GWTC-1":
        return _EUCLIDEAN, "the convention of GWTC-1"
    is_summary = analysis.layout == "PESummary"
    if is_summary and (mark := _RESAMPLED.search(file_name.lower())):
        # A resampled file still declares the prior from before.
        if mark[1]:
            return _EUCLIDEAN, "the convention of nocosmo files"
        return _SOURCE_FRAME, "the convention of cosmo files, whatever they declare"
    try:
        found = {
            label: declared.distance_prior(entries["luminosity_distance"])
            for label, entries in priors.items()
            if "luminosity_distance" in entries
        }
    except ValueError as error:
        return None, str(error).rstrip(".")
    if not found:
        if is_summary and _SAMPLED_IN_SOURCE_FRAME.search(file_name):
            return _SOURCE_FRAME, "the convention of GWTC-4 and later"
        return None, "it does not record its distance prior"
    if len(set(found.values())) > 1:
        return None, f"its analyses declare different priors: {list(map(str, found.values()))}"
    label, prior = next(iter(found.items()))
    if prior == _EUCLIDEAN and any(map(_LABEL_OF_O3.match, analysis.priors)):
        return None, (
            "GWTC-2 and GWTC-3 files declare a Euclidean prior even where they were resampled, and "
            "this one's name says neither nocosmo ('euclidean') nor cosmo ('source_frame')"
        )
    return prior, "declared" + (f" by {label}" if label != analysis.label else "")
