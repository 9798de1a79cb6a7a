"""An overridden method reaches the likelihood, or is refused."""

import inspect
from types import FunctionType

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.replace import graph_replace

import sirenppl as sp
from sirenppl.numerics.evaluation import evaluate_fixed
from sirenppl.simulate.sources import Sources
from tests import helpers

Z = np.array([0.01, 0.4, 2.5])


class Quintessence(sp.FlatwCDM):
    """Its own `w0` is -1, and its expansion is that of `w`."""

    def __init__(self, H0, w, **options):
        super().__init__(H0, 0.3, -1, **options)
        self.state = w

    def efunc(self, z):
        return pt.sqrt(super().efunc(z) ** 2 + 0.7 * ((1 + z) ** (3 + 3 * self.state) - 1))


class Fading(sp.propagation.Xi):
    """General relativity by its own parameters, and `Xi(Xi0, 2)` by its ratio."""

    def __init__(self, Xi0):
        super().__init__(1, 1)
        self.far = Xi0

    def ratio(self, z):
        return self.far + (1 - self.far) * pt.exp(-2 * pt.log1p(z))


def overridden(H0, w, Xi0):
    return Quintessence(H0, w, propagation=Fading(Xi0))


def built_in(H0, w, Xi0):
    return sp.FlatwCDM(H0, 0.3, w, propagation=sp.propagation.Xi(Xi0, 2))


def test_every_distance_and_the_simulator_follow_an_override():
    def everything(cosmology):
        methods = "H", "w", "comoving_distance", "gw_distance", "differential_comoving_volume"
        tensors = [getattr(cosmology, name)(Z) for name in methods]
        values = evaluate_fixed([*tensors, cosmology.gw_redshift(3e3 * Z)], "A test")
        return np.hstack([*values, Sources(cosmology, sp.Population()).volume])

    assert_allclose(everything(overridden(70, -0.6, 1.5)), everything(built_in(70, -0.6, 1.5)))


def test_the_likelihood_and_its_gradient_follow_an_override(mock):
    found = []
    for kind in (overridden, built_in):
        with pm.Model() as model:
            cosmology = kind(70, pm.Normal("w", -1), pm.Normal("Xi0", 1))
            sp.SpectralSiren(
                "gw", cosmology, helpers.population(), selection=mock[1], observed=mock[0]
            )
        assert {rv.name for rv in rvs_in_graph(cosmology.parameters)} == {"w", "Xi0"}
        logp = model.logp()
        outputs = [logp, *pt.grad(logp, model.value_vars)]
        point = dict(zip(model.value_vars, pt.as_tensor([-0.6, 1.5]), strict=True))
        found.append(evaluate_fixed(graph_replace(outputs, point), "A test"))
    assert_allclose(*found, rtol=1e-7)


def test_an_undefined_expansion_rate_is_invalid():
    class Bouncing(sp.FlatLambdaCDM):
        def efunc(self, z):
            return pt.sqrt(1 - z / 2)

    tables = [Bouncing(70, 0.3).ladder(z_max).is_valid for z_max in (1, 3)]
    assert evaluate_fixed(tables, "A test") == [True, False]


GALAXIES = sp.Galaxies({"ra": [10, 20], "dec": [0, 0], "z": [0.1, 0.2], "sigma_z": [0, 0]})
COMPONENTS = [
    (sp.FlatLambdaCDM, (70, 0.3), {}, {"efunc"}),
    (sp.propagation.Xi, (1, 2), {}, {"ratio"}),
    (sp.mass.PowerLaw, (2, 5, 50), {}, {"taper", "log_scale"}),
    (sp.rate.PowerLaw, (2,), {}, set()),
    (sp.pairing.PowerLaw, (1,), {}, {"factors"}),
    (sp.pairing.Broken, (1, 2), {}, {"factors"}),
    (sp.Population, (), {}, set()),
    (sp.completeness.Complete, (), {}, set()),
    (sp.completeness.MagnitudeLimit, ("m", 17, "K"), {}, set()),
    (sp.Hosts, (GALAXIES,), {"completeness": 0}, set()),
    (sp.Schechter, (-23, -1, -27, -19), {}, {"log_density"}),
]


@pytest.mark.parametrize(("kind", "args", "options", "followed"), COMPONENTS)
def test_any_other_override_is_refused(kind, args, options, followed):
    names = {name for name in dir(kind) if not name.startswith("_") or name == "__call__"}
    names = {
        n for n in names if isinstance(inspect.getattr_static(kind, n), FunctionType | property)
    }
    assert names > followed
    for name in names:
        own = type("Own", (kind,), {name: lambda self, *args: 1.0})
        if name in followed:
            own(*args, **options)
        else:
            with pytest.raises(TypeError, match=f"Own overrides {name}, which would not reach"):
                own(*args, **options)
        with pytest.raises((TypeError, AttributeError), match=name):
            setattr(kind(*args, **options), name, lambda *args: 1.0)


def test_overrides_of_a_mass_model_reach_its_tables():
    class Sliding(sp.mass.PowerLaw):
        def taper(self, log_m):
            return pt.exp(-log_m)

        def log_scale(self, z):
            return pt.log1p(z)

    own = sp.Population(Sliding(2, 5, 50), sp.pairing.PowerLaw(2))
    plain = sp.Population(sp.mass.PowerLaw(3, 10, 100), sp.pairing.PowerLaw(1))
    joint = [own.mass_pdf(60, 30, 1), plain.mass_pdf(60, 30)]
    assert_allclose(*evaluate_fixed(joint, "A test"))
    assert_allclose(*evaluate_fixed([own.mass.pdf(60, 1), plain.mass.pdf(60)], "A test"))
