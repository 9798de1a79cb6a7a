"""A mass model of one's own on gwtc3, compared with the GP by LOO. Usage: ... DATA_FOLDER"""

import sys

import pymc as pm

import sirenppl as sp

events = sp.read_events(f"{sys.argv[1]}/gwtc3/events.h5")
injections = sp.read_injections(f"{sys.argv[1]}/gwtc3/injections.h5")


def bumpy(**taper):
    alpha, height = pm.Normal("alpha", 3, 2), pm.Exponential("height", 0.2)
    centre, width = pm.Normal("centre", 3.4, 0.3), pm.Uniform("width", 0.1, 0.5)

    def density(m):
        bump = pm.math.exp(-(((pm.math.log(m) - centre) / width) ** 2) / 2)
        return m**-alpha * (1 + height * bump)

    return sp.mass.Custom(density, m_max=200, **taper)


results = {}
for name in ("own", "GP"):
    with pm.Model():
        taper = {"m_min": pm.Uniform("m_min", 2, 10), "delta_m": pm.Uniform("delta_m", 1, 10)}
        mass = bumpy(**taper) if name == "own" else sp.mass.HSGP("mass", 2, 150, **taper)
        rate = sp.rate.MadauDickinson(pm.Normal("gamma", 2.7, 2), 2.9, 1.9)
        population = sp.Population(mass, sp.pairing.PowerLaw(pm.Normal("beta", 1, 2)), rate)
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 20, 140), 0.3065)
        sp.SpectralSiren("gw", cosmology, population, selection=injections, observed=events)
        results[name] = sp.sample(random_seed=1)
print(sp.compare(results).to_string())
