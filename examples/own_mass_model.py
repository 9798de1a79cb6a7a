"""Fit a mass model of your own to the demo's catalogue: a power law with an exponential cut-off."""

from pathlib import Path

import arviz as az
import pymc as pm

import sirenppl as sp

data = Path(__file__).parents[1] / "data"
events, injections = sp.read_events(data / "events.h5"), sp.read_injections(data / "injections.h5")

with pm.Model():
    alpha, cutoff = pm.Normal("alpha", 2, 2), pm.LogNormal("cutoff", 4, 1)
    m_min, delta_m = pm.Uniform("m_min", 2, 10), pm.Uniform("delta_m", 1, 10)

    def density(m):
        return m**-alpha * pm.math.exp(-m / cutoff)

    population = sp.Population(
        mass=sp.mass.Custom(density, m_min=m_min, m_max=200, delta_m=delta_m),
        pairing=sp.pairing.PowerLaw(beta=1.1),
        rate=sp.rate.MadauDickinson(gamma=2.7, kappa=2.9, z_peak=1.9),
    )
    cosmology = sp.FlatLambdaCDM(H0=pm.Uniform("H0", 20, 140), Om0=0.3065)
    sp.SpectralSiren("gw", cosmology, population, selection=injections, observed=events)
    idata = sp.sample(random_seed=1)

print(az.summary(idata))
print(az.loo(idata))
