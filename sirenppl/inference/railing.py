"""Parameters whose posterior piles up against an end of a bounded prior."""

import numpy as np
import xarray as xr
from pymc.logprob.transforms import IntervalTransform
from scipy.special import expit

from sirenppl.data.columns import Array
from sirenppl.inference.posterior import Posterior

# The distances from an end have this ratio of their 10% and 50% points at most, unless their
# density falls towards it: a level density gives 0.2.
_LEVEL = 0.25


def railing(posterior: Posterior, rows: Array, prior_medians: Array) -> xr.Dataset:
    """For each free variable and end: the posterior's median distance from it over the prior's.

    It is NaN where there is no such end, or where the posterior falls towards it.
    """
    model = posterior.model
    ratios = np.full((len(posterior.places), 2), np.nan)
    for ends, (name, place) in zip(ratios, posterior.places.items(), strict=True):
        rv = model[name]
        if not isinstance(transform := model.rvs_to_transforms[rv], IntervalTransform):
            continue
        bounded = [end is not None for end in transform.args_fn(*rv.owner.inputs)]
        for end in np.flatnonzero(bounded):
            gaps, usual = (
                expit((1 - 2 * end) * x) if all(bounded) else np.exp(x)
                for x in (rows[:, place], prior_medians[place])
            )
            near, middle = np.quantile(gaps, [0.1, 0.5], axis=0)
            ends[end] = np.fmin.reduce(np.where(near < _LEVEL * middle, middle / usual, np.nan))
    cosmological = set().union(*posterior.cosmological.values())
    found = {
        "nearness_to_end": (("free_variable", "end"), ratios),
        "is_cosmological": ("free_variable", [int(k in cosmological) for k in posterior.places]),
    }
    return xr.Dataset(found, {"free_variable": list(posterior.places), "end": ["lower", "upper"]})
