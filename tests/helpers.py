import os
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
from pymc.model.transform.conditioning import remove_value_transforms

import sirenppl as sp

ROOT = Path(__file__).parents[1]
REAL_DATA = Path(os.environ.get("SIRENPPL_DATA", ROOT.parent / "shared" / "data"))
PEAK = {
    "alpha": 3.4,
    "m_min": 5.08,
    "m_max": 86.85,
    "delta_m": 4.83,
    "peak_fraction": 0.039,
    "peak_mean": 33.73,
    "peak_width": 3.56,
}


def value(tensor):
    with np.errstate(all="ignore"):
        return pytensor.function([], tensor, mode="FAST_COMPILE")()


def cosmology(H0=67.9):
    return sp.FlatLambdaCDM(H0, 0.3065)


def population(beta=1.1, gamma=2.7, **changes):
    return sp.Population(
        sp.mass.PowerLawPeak(**PEAK | changes),
        sp.pairing.PowerLaw(beta),
        sp.rate.MadauDickinson(gamma, 2.9, 1.9),
    )


def siren_model(events, injections, make_population=population, H0=None, **prior_options):
    """A spectral siren "gw" with H0 ~ U(20, 140), unless a value is given."""
    with pm.Model() as model:
        sp.SpectralSiren(
            "gw",
            cosmology(H0 or pm.Uniform("H0", 20, 140, **prior_options)),
            make_population(),
            selection=injections,
            observed=events,
        )
    return model


def terms_function(model, name="gw"):
    """Pointwise terms from the values of the model's variables."""
    plain = remove_value_transforms(model)
    logp = plain.compile_fn(
        plain.logp([plain[name]], sum=False)[0],
        inputs=plain.value_vars,
        on_unused_input="ignore",
        mode="FAST_COMPILE",
    )

    def terms(**point):
        with np.errstate(all="ignore"):
            return logp({key: np.asarray(number, float) for key, number in point.items()})

    return terms


def quantiles(grid, log_density, levels=(0.16, 0.5, 0.84)):
    density = np.exp(log_density - np.max(log_density))
    cumulative = np.cumsum(density) - density / 2 - density[0] / 2
    return np.interp(levels, cumulative / cumulative[-1], grid)


def finite_differences(function, x, step=1e-6):
    return np.array([function(x + d) - function(x - d) for d in step * np.eye(len(x))]) / (2 * step)
