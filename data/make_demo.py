"""Writes the demo's simulated catalogue beside this file."""

from pathlib import Path

import sirenppl as sp

population = sp.Population(
    mass=sp.mass.PowerLawPeak(
        alpha=3.4,
        m_min=5.0,
        m_max=87.0,
        delta_m=4.8,
        peak_fraction=0.04,
        peak_mean=34.0,
        peak_width=3.6,
    ),
    pairing=sp.pairing.PowerLaw(beta=1.1),
    rate=sp.rate.MadauDickinson(gamma=2.7, kappa=2.9, z_peak=1.9),
)
events, injections, _ = sp.simulate.catalogue(
    sp.FlatLambdaCDM(H0=70, Om0=0.3065),
    population,
    events=200,
    samples=300,
    injections=50_000,
    random_seed=0,
)
sp.write_events(events, Path(__file__).with_name("events.h5"))
sp.write_injections(injections, Path(__file__).with_name("injections.h5"))
