"""gwpopulation, with its distances tabulated. Usage: ... gradient|posterior DATA.npz"""

import sys
from functools import partial

import gwpopulation
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd

from benchmarks.peers import common

jax.config.update("jax_enable_x64", True)
gwpopulation.set_backend("jax")

from gwpopulation.experimental import cosmo_models  # noqa: E402

NAMES = {"m_min": "mmin", "m_max": "mmax", "peak_fraction": "lam", "peak_mean": "mpp"}
NAMES |= {"peak_width": "sigpp"}
THINNING, WARM_UP, DRAWS = 20, 300, 1000
LOG_Z = np.linspace(np.log(1e-6), np.log(100), 4000)


def look_up(z, nodes, table):
    place = (jnp.log(z) - nodes[0]) / (nodes[1] - nodes[0])
    cell, table = jnp.clip(place.astype(int), 0, len(nodes) - 2), jnp.log(table)
    return jnp.exp(table[cell] + (place - cell) * (table[cell + 1] - table[cell]))


class Tabulated:
    """As shipped, each sample evaluates a long continued fraction twice."""

    def __init__(self, cosmology):
        self._cosmology, self.luminosity_distance = cosmology, cosmology.luminosity_distance

    def __getattr__(self, name):
        return lambda z: look_up(z, LOG_Z, getattr(self._cosmology, name)(jnp.exp(LOG_Z)))


class Integrated:
    """For counting NUTS's steps: on few samples, even a table of those takes most of the time."""

    def __init__(self, cosmology):
        z, step = jnp.exp(nodes := LOG_Z[::8]), LOG_Z[8] - LOG_Z[0]
        slope = 299_792.458 / cosmology.H0 / cosmology.efunc(z)
        chi = z[0] * slope[0] + step * (jnp.cumsum(z * slope) - (z * slope + z[0] * slope[0]) / 2)
        self.luminosity_distance = partial(look_up, nodes=nodes, table=(1 + z) * chi)
        self.dDLdz = partial(look_up, nodes=nodes, table=chi + (1 + z) * slope)
        self.differential_comoving_volume = partial(look_up, nodes=nodes, table=chi**2 * slope)


def columns(data, kind):
    m1, m2, distance, prior = data[kind][:4]
    found = {"mass_1_detector": m1, "mass_ratio": m2 / m1, "luminosity_distance": distance}
    return found | {"prior": prior * m1}


def model(**options):
    masses = gwpopulation.models.mass.SinglePeakSmoothedMassDistribution
    redshifts = gwpopulation.models.redshift.MadauDickinsonRedshift
    parts = [masses(2, 100, cache=False, **options), redshifts(common.Z_MAX, "FlatLambdaCDM")]
    return cosmo_models.CosmoModel(parts, "FlatLambdaCDM")


def likelihood_of(data, tables=Tabulated, **options):
    """ln L as a function of our parameters and of the data's arrays, and those arrays."""
    exact = cosmo_models.CosmoMixin.cosmology
    cosmo_models.CosmoMixin.cosmology = lambda self, values: tables(exact(self, values))
    samples, found = columns(data, "samples"), columns(data, "injections")
    events = [
        pd.DataFrame({k: v[e] for k, v in samples.items()}) for e in range(len(samples["prior"]))
    ]
    found = {k: jnp.asarray(v) for k, v in found.items()}
    found["total_generated"] = float(data["total"])
    selection = gwpopulation.vt.ResamplingVT(model(**options), found, len(events))
    likelihood = gwpopulation.hyperpe.HyperparameterLikelihood(
        events, model(**options), selection_function=selection, require_equal_samples=True
    )

    def log_likelihood(values, arrays):
        likelihood.data, likelihood.ln_sampling_prior, selection.data, selection.ln_prior = arrays
        theirs = {NAMES.get(name, name): value for name, value in values.items()}
        theirs["kappa"] = values["gamma"] + values["kappa"]
        return likelihood.log_likelihood_ratio(theirs)

    arrays = likelihood.data, likelihood.ln_sampling_prior, selection.data, selection.ln_prior
    return log_likelihood, arrays


def gradient(data):
    log_likelihood, arrays = likelihood_of(data)
    call = jax.jit(jax.value_and_grad(log_likelihood))
    values = [float(call(point, arrays)[0]) for point in common.points()]
    seconds = common.seconds_each(lambda: jax.block_until_ready(call(common.TRUTH, arrays)))
    common.finish(("gwpopulation", "jax"), values=values, seconds=seconds)


def posterior(data):
    """NUTS's steps on a twentieth of the data, from the truth, with a dense mass matrix."""
    samples, found = data["samples"][..., ::THINNING], data["injections"][:, ::THINNING]
    few = {"samples": samples, "injections": found, "total": data["total"] / THINNING}
    log_likelihood, arrays = likelihood_of(few, Integrated, normalization_shape=(200, 50))
    log_likelihood = jax.jit(log_likelihood)

    def density():
        free = {
            name: numpyro.sample(name, numpyro.distributions.Uniform(*ends))
            for name, ends in common.PRIORS.items()
        }
        numpyro.factor("gw", log_likelihood(free, arrays))

    start = numpyro.infer.init_to_value(values=common.TRUTH)
    # At NUTS's defaults, the jumps of ln L at the mass edges shrink the step to 1,023 a draw.
    tuned = {"dense_mass": True, "target_accept_prob": 0.6, "max_tree_depth": 6}
    kernel = numpyro.infer.NUTS(density, init_strategy=start, **tuned)
    chain = numpyro.infer.MCMC(kernel, num_warmup=WARM_UP, num_samples=DRAWS)
    chain.warmup(jax.random.key(0), collect_warmup=True, extra_fields=("num_steps",))
    warm_up = int(chain.get_extra_fields()["num_steps"].sum())
    chain.run(jax.random.key(1), extra_fields=("num_steps",))
    table = numpyro.diagnostics.summary(chain.get_samples(group_by_chain=True))
    common.finish(
        ("numpyro",),
        warm_up=warm_up,
        steps=int(chain.get_extra_fields()["num_steps"].sum()),
        ess=float(table["H0"]["n_eff"]),
        r_hat=max(float(row["r_hat"]) for row in table.values()),
    )


if __name__ == "__main__":
    {"gradient": gradient, "posterior": posterior}[sys.argv[1]](np.load(sys.argv[2]))
