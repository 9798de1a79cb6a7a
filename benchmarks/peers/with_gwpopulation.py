"""gwpopulation's value and gradient, with its distances tabulated. Usage: ... DATA.npz"""

import sys

import gwpopulation
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from benchmarks.peers import common

jax.config.update("jax_enable_x64", True)
gwpopulation.set_backend("jax")

from gwpopulation.experimental import cosmo_models  # noqa: E402

NAMES = {"m_min": "mmin", "m_max": "mmax", "peak_fraction": "lam", "peak_mean": "mpp"}
NAMES |= {"peak_width": "sigpp"}
LOG_Z = np.linspace(np.log(1e-6), np.log(100), 4000)


class Tabulated:
    """As shipped, each sample evaluates a long continued fraction twice."""

    def __init__(self, cosmology):
        self._cosmology, self.luminosity_distance = cosmology, cosmology.luminosity_distance

    def __getattr__(self, name):
        def look_up(z):
            table = jnp.log(getattr(self._cosmology, name)(jnp.exp(LOG_Z)))
            place = (jnp.log(z) - LOG_Z[0]) / (LOG_Z[1] - LOG_Z[0])
            cell = jnp.clip(place.astype(int), 0, len(LOG_Z) - 2)
            return jnp.exp(table[cell] + (place - cell) * (table[cell + 1] - table[cell]))

        return look_up


def columns(data, kind):
    m1, m2, distance, prior = data[kind][:4]
    found = {"mass_1_detector": m1, "mass_ratio": m2 / m1, "luminosity_distance": distance}
    return found | {"prior": prior * m1}


def model():
    parts = (
        gwpopulation.models.mass.SinglePeakSmoothedMassDistribution(2, 100, cache=False),
        gwpopulation.models.redshift.MadauDickinsonRedshift(common.Z_MAX, "FlatLambdaCDM"),
    )
    return cosmo_models.CosmoModel(list(parts), "FlatLambdaCDM")


def main(path):
    exact, data = cosmo_models.CosmoMixin.cosmology, np.load(path)
    cosmo_models.CosmoMixin.cosmology = lambda self, values: Tabulated(exact(self, values))
    samples, found = columns(data, "samples"), columns(data, "injections")
    events = [
        pd.DataFrame({k: v[e] for k, v in samples.items()}) for e in range(len(samples["prior"]))
    ]
    found = {k: jnp.asarray(v) for k, v in found.items()} | {
        "total_generated": float(data["total"])
    }
    selection = gwpopulation.vt.ResamplingVT(model(), found, len(events))
    likelihood = gwpopulation.hyperpe.HyperparameterLikelihood(
        events, model(), selection_function=selection, require_equal_samples=True
    )
    arrays = likelihood.data, likelihood.ln_sampling_prior, selection.data, selection.ln_prior

    @jax.jit
    @jax.value_and_grad
    def value_and_gradient(values, arrays):
        likelihood.data, likelihood.ln_sampling_prior, selection.data, selection.ln_prior = arrays
        theirs = {NAMES.get(name, name): value for name, value in values.items()}
        return likelihood.log_likelihood_ratio(
            theirs | {"kappa": values["gamma"] + values["kappa"]}
        )

    values = [float(value_and_gradient(point, arrays)[0]) for point in common.points()]
    seconds = common.seconds_each(
        lambda: jax.block_until_ready(value_and_gradient(common.TRUTH, arrays))
    )
    common.finish(("gwpopulation", "jax"), values=values, seconds=seconds)


if __name__ == "__main__":
    main(sys.argv[1])
