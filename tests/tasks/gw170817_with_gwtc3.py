"""H0 and Xi0 from GW170817 and gwtc3 together. Usage: ... DATA_FOLDER"""

import sys

import arviz as az
import pymc as pm

import sirenppl as sp

events = sp.read_events(f"{sys.argv[1]}/gwtc3/events.h5")
injections = sp.read_injections(f"{sys.argv[1]}/gwtc3/injections.h5")
label = "IMRPhenomPv2NRT_lowSpin_posterior"
bns = sp.read_events(f"{sys.argv[1]}/gw170817/GW170817_GWTC-1.hdf5", label=label)
host = {"GW170817": sp.Counterpart(z=0.01006, sigma_z=0.00055, ra=197.450, dec=-23.381)}

with pm.Model():
    gravity = sp.propagation.Xi(Xi0=pm.Uniform("Xi0", 0.3, 10), n=1.9)
    cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 20, 140), 0.3065, propagation=gravity)
    m_min, delta_m = pm.Uniform("m_min", 2, 10), pm.Uniform("delta_m", 1, 10)
    population = sp.Population(
        mass=sp.mass.HSGP("mass", low=2, high=150, m_min=m_min, delta_m=delta_m),
        pairing=sp.pairing.PowerLaw(beta=pm.Normal("beta", 1, 2)),
        rate=sp.rate.MadauDickinson(gamma=pm.Normal("gamma", 2.7, 2), kappa=2.9, z_peak=1.9),
    )
    sp.SpectralSiren("bbh", cosmology, population, selection=injections, observed=events)
    horizon = sp.selection.DistanceCut(190, 0.1)
    sp.BrightSiren("bns", cosmology, host, selection=horizon, observed=bns)
    results = {"joint": sp.sample(random_seed=1)}
print(az.summary(results["joint"], var_names=["H0", "Xi0"]))
