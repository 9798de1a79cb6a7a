"""Our side. Usage: ... gradient|value|posterior DATA.npz [NUMBA|JAX]"""

import sys
from time import perf_counter

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.transform.conditioning import remove_value_transforms

import sirenppl as sp
from benchmarks.peers import common

COLUMNS = "mass_1", "mass_2", "luminosity_distance", "prior", "ra", "dec"


def build(data):
    tables = {
        f"e{k}": dict(zip(COLUMNS, rows, strict=False))
        for k, rows in enumerate(data["samples"].swapaxes(0, 1))
    }
    found = sp.Injections(dict(zip(COLUMNS, data["injections"], strict=False)), data["total"])
    observed = {"selection": found, "observed": sp.Events(tables)}
    with pm.Model() as model:
        free = {name: pm.Uniform(name, *ends) for name, ends in common.PRIORS.items()}
        cosmology = sp.FlatLambdaCDM(free.pop("H0"), free.pop("Om0"))
        rate = sp.rate.MadauDickinson(*map(free.pop, ("gamma", "kappa", "z_peak")))
        pairing = sp.pairing.PowerLaw(free.pop("beta"))
        population = sp.Population(sp.mass.PowerLawPeak(**free), pairing, rate, (0, common.Z_MAX))
        if "galaxies" in data:
            ra, dec, z = data["galaxies"]
            galaxies = {"ra": ra, "dec": dec, "z": z, "sigma_z": common.REDSHIFT_ERROR * (1 + z)}
            hosts = sp.Hosts(galaxies, completeness=1.0, z_range=(0, common.CATALOGUE_Z_MAX))
            sp.DarkSiren("gw", cosmology, hosts, population, **observed)
        else:
            sp.SpectralSiren("gw", cosmology, population, **observed)
    return model


def posterior(data):
    idata = sp.sample(model=build(data), random_seed=1, quiet=True)
    ess, failures = az.ess(idata.posterior["H0"]).item(), sp.report(idata).failures
    common.finish(("nutpie",), ess=ess, failures=failures, sampling=idata.attrs["sample_seconds"])


def likelihood(data, with_gradient, mode):
    sp.SpectralSiren, sp.DarkSiren  # noqa: B018 (imports are not timed, on either side)
    began = perf_counter()
    model = build(data)
    prepared = perf_counter() - began
    model = remove_value_transforms(model)
    value = model.logp([model["gw"]])
    outputs = [value, *pt.grad(value, model.value_vars)] if with_gradient else [value]
    call = pm.compile(model.value_vars, outputs, mode=mode)
    if mode == "JAX":
        import jax

        for shared in call.get_shared():  # Or the data would travel to the device at each call.
            shared.container.storage[0] = jax.device_put(shared.get_value(borrow=True))
    values = [float(call(**point)[0]) for point in common.points()]
    seconds = common.seconds_each(lambda: np.asarray(call(**common.TRUTH)[-1]))
    common.finish(("sirenppl", mode.lower()), values=values, seconds=seconds, preparation=prepared)


if __name__ == "__main__":
    job, data, mode = sys.argv[1], np.load(sys.argv[2]), sys.argv[3]
    posterior(data) if job == "posterior" else likelihood(data, job == "gradient", mode)
