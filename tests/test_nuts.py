import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pytensor.gradient import jacobian

import sirenppl as sp
from sirenppl.inference.backends.choice import Settings
from sirenppl.inference.centring import Centring
from sirenppl.inference.nuts import Chains, Nuts
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.progress import Phase
from sirenppl.numerics.evaluation import interpret
from tests import helpers


def test_chains_that_disagree_are_all_followed():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], mu=[-300, 300], sigma=1, initval=300)
    rng = np.random.default_rng(0)
    nuts, noise = Nuts(Posterior(model, None, 0), rng), rng.normal(size=(100, 1))
    rows = noise + np.tile([[-300], [300]], (50, 1))
    chains = Chains(rows, -noise, xr.Dataset(coords={"chain": [0, 1]}))
    for _ in range(8):
        chains = nuts.follow({}, chains, Phase(), Settings(2, 20, 20, maxdepth=2))
        assert sorted(np.sign(chains.positions.mean(axis=(1, 2)))) == [-1, 1]


def test_only_a_chain_far_below_the_others_is_dropped():
    lp = np.random.default_rng(0).normal([[0], [-200], [-15]], 2, (3, 50))
    rows = np.concatenate(lp.T)[:, None]
    kept = Chains(rows, -rows, xr.Dataset({"lp": (("chain", "draw"), lp)})).without_stragglers()
    assert_allclose(kept.positions[..., 0], lp[[0, 2]])
    assert_allclose(kept.gradients, -kept.rows)


@pytest.mark.parametrize("kernel", ["matern52", "expquad"])
def test_centring_is_an_exact_change_of_variables(mock, kernel):
    def population():
        return sp.Population(sp.mass.HSGP("m", 2, 150, kernel=kernel, basis=6))

    posterior = Posterior(helpers.siren_model(*mock[:2], population), None, 0)
    rng, centring = np.random.default_rng(0), Centring(posterior)
    positions, gradients = rng.normal(0, [[[0.3]], [[4]]], (2, 50, len(posterior.start)))
    centring.learn(positions, gradients)
    there = centring.convert(positions, gradients, to_sampler=True)
    assert not np.allclose(there[0], positions)
    assert_allclose(centring.convert(*there, to_sampler=False), [positions, gradients], atol=1e-8)

    # The scales span so many decades that finite differences would lose most of their digits.
    point = pt.vector(shape=(len(posterior.start),))
    mapped, claimed = centring.graph(point)
    both = interpret([point], [jacobian(mapped, point, vectorize=True), claimed])
    gaps = [np.linalg.slogdet(exact)[1] - own for exact, own in map(both, there[0][:3])]
    assert np.ptp(gaps) < 1e-6
