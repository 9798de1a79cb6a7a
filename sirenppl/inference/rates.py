"""The merger rate at z = 0, which the likelihood marginalises."""

from collections.abc import Mapping

import numpy as np

from sirenppl.data.columns import Array
from sirenppl.inference.posterior import Posterior
from sirenppl.likelihoods.core import Siren

_MPC3_PER_GPC3 = 1e9


def local_rates(
    posterior: Posterior, selected: Mapping[Siren, Array], rng: np.random.Generator
) -> dict[str, Array]:
    """Draws per Gpc^3 per year by variable name, from the draws of the likelihoods' beta in Mpc^3.

    Likelihoods with one mass model and one set of injections hold parts of one catalogue. They
    share one rate, from all of its events.
    """
    catalogues: dict[tuple[str, str], list[Siren]] = {}
    if any(getattr(siren.selection, "years", None) for siren in selected):
        for siren in posterior.sirens:
            key = repr(siren.population.mass), siren.injections_digest
            catalogues.setdefault(key, []).append(siren)
    rates: dict[str, Array] = {}
    for sirens in catalogues.values():
        years = getattr(sirens[0].selection, "years", None)
        if years and (rated := [siren for siren in sirens if siren in selected]):
            sizes = [len(siren.events) for siren in rated]
            beta = np.average([selected[siren] for siren in rated], axis=0, weights=sizes)
            count = sum(posterior.counted[siren.name].sum() for siren in sirens)
            # Under a prior of 1 / rate, the expected number of detections is Gamma(N).
            draws = rng.gamma(count, size=beta.shape) / (years * beta / _MPC3_PER_GPC3)
            rates |= {siren.rate_name: draws for siren in rated}
    return rates
