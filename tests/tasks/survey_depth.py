"""How well 50 dark sirens measure H0, for a survey's depth."""

import pymc as pm

import sirenppl as sp

truth = sp.FlatLambdaCDM(70, 0.3)


def realisation(rng, depth):
    universe = sp.simulate.universe(truth, (0, 0.4), area=300, random_seed=rng)
    mock = sp.simulate.localisations(truth, universe, 50, threshold=800, area=1, random_seed=rng)
    seen = sp.simulate.survey(universe, magnitude_limit=depth, redshift_error=1e-3, random_seed=rng)
    with pm.Model():
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", 40, 100), 0.3)
        hosts = sp.Hosts(seen, completeness=sp.completeness.MagnitudeLimit("magnitude", depth, "K"))
        sp.DarkSiren("gw", cosmology, hosts, selection=mock.selection, observed=mock.events)
        return sp.sample(), {"H0": 70}


result = sp.ensemble(realisation, 10, "results/depths", settings={"depth": [16.5, 19.5]})
print(table := sp.summarise(result))
