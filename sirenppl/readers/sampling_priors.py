"""Which prior an analysis's samples were drawn under: from the file, its release, or the user."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sirenppl.data.columns import Array, Columns
from sirenppl.data.priors import PRIOR_NAMES, DistancePrior, chosen_prior
from sirenppl.data.spins import MAX_SPIN
from sirenppl.readers import declared
from sirenppl.readers.analyses import Analysis
from sirenppl.readers.releases import named_release, resampling_mark

_EUCLIDEAN = DistancePrior("power")
_SOURCE_FRAME = DistancePrior("source_frame")
_SPIN_VARIANT = re.compile(r"(low|high)spin", re.IGNORECASE)
# The LVK's two priors on the spins of neutron stars.
_VARIANT_LIMITS = {"low": 0.05, "high": 0.89}
_LABEL_OF_O3 = re.compile(r"C01:|PublicationSamples")


class SamplingPrior(NamedTuple):
    distance: Callable[[Array], Array]
    masses: declared.MassPrior
    reason: str


def sampling_prior(analysis: Analysis, file_name: str, choice: Any, insists: bool) -> SamplingPrior:
    """The user's `choice` settles a doubt. It overrules a file only if it `insists`."""
    priors = _declarations(analysis)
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


def spin_reference(analysis: Analysis, spins: Columns) -> tuple[tuple[float, ...] | None, str]:
    """Each component's spin limit; or None, and why the spins do not follow the reference."""
    if not spins:
        return None, ""
    if not all(np.isfinite(values).all() for values in spins.values()):
        return None, "some are missing"
    if any(len(values) > 1 and np.ptp(values) == 0 for values in spins.values()):
        return None, "they were held fixed"
    limits = []
    for k in "12":
        try:
            stated = {declared.spin_limit(own, k) for own in _declarations(analysis).values()}
        except ValueError as error:
            return None, str(error).rstrip(".")
        largest = float(spins.get(f"a_{k}", np.ones(1)).max())
        limit = max(filter(None, stated), default=None)
        # A mixture may have parts that declare nothing.
        if limit is None or (f"a_{k}" in spins and largest > limit + 0.01):
            limit = _VARIANT_LIMITS.get(_spin_variant(analysis.label), MAX_SPIN)
            # In a binary with a black hole, the variant bounds only the neutron star.
            limit = limit if 0.9 * limit < largest <= 1.01 * limit else MAX_SPIN
        limits.append(limit)
    return tuple(limits), ""


def _spin_variant(label: str) -> str:
    found = _SPIN_VARIANT.search(label)
    return found[1].lower() if found else ""


def _declarations(analysis: Analysis) -> Mapping[str, Mapping[str, Any]]:
    """The analysis's own, or for a mixed one, those of its parts."""
    own = analysis.priors.get(analysis.label, {})
    if own or "mixed" not in analysis.label.lower():
        return {analysis.label: own}
    variant = _spin_variant(analysis.label)
    parts = {k: v for k, v in analysis.priors.items() if v and _spin_variant(k) == variant}
    return parts or analysis.priors


def _settled(analysis: Analysis, file_name: str, priors: Any) -> tuple[DistancePrior | None, str]:
    """The distance prior and why; or None, and why it is in doubt."""
    if analysis.layout == "GWTC-1":
        return _EUCLIDEAN, "the convention of GWTC-1"
    release = named_release(file_name, analysis.priors) if analysis.layout == "PESummary" else None
    has_o3_labels = any(map(_LABEL_OF_O3.match, analysis.priors))
    mark = resampling_mark(file_name)
    if release and release.catalogue == (2, 0):
        return _EUCLIDEAN if release.is_as_sampled else _SOURCE_FRAME, "the convention of GWTC-2"
    # A user's own file may have these words in its name too.
    if mark == "nocosmo" and (release or has_o3_labels):
        return _EUCLIDEAN, "the convention of nocosmo files"
    if mark == "cosmo" and (release or (has_o3_labels and "mixed_cosmo" in file_name)):
        return _SOURCE_FRAME, "the convention of cosmo files, whatever they declare"
    try:
        found = {
            label: declared.distance_prior(entries["luminosity_distance"])
            for label, entries in priors.items()
            if "luminosity_distance" in entries
        }
    except ValueError as error:
        return None, str(error).rstrip(".")
    is_of_o4 = release is not None and release.catalogue[0] in (4, 5)
    is_open = len(set(found.values())) != 1
    if is_of_o4 and is_open and all(prior.kind == "source_frame" for prior in found.values()):
        return _SOURCE_FRAME, "the convention of GWTC-4 and later"
    if not found:
        return None, "it does not record its distance prior"
    if len(set(found.values())) > 1:
        return None, f"its analyses declare different priors: {list(map(str, found.values()))}"
    label, prior = next(iter(found.items()))
    if prior == _EUCLIDEAN and has_o3_labels and not is_of_o4:
        return None, (
            "GWTC-2 and GWTC-3 files declare a Euclidean prior even where they were resampled, and "
            "this one's name says neither nocosmo ('euclidean') nor mixed_cosmo ('source_frame')"
        )
    return prior, "declared" + (f" by {label}" if label != analysis.label else "")
