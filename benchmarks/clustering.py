"""Our universe's clustering beside the MICE extract's. Run `python -m benchmarks.clustering`."""

import numpy as np
import pandas as pd

import sirenppl as sp
from tests import helpers
from tests import reference_hosts as ref

Z_RANGE, BINS, RADIUS = (0.15, 0.7), 55, 1.0


def contrast(z):
    """The rms overdensity in bins of 0.01 about a smooth trend, less the shot noise."""
    counts, edges = np.histogram(z, BINS, Z_RANGE)
    x, trend = np.log(edges[1:] + edges[:-1]), counts + 1.0
    for _ in range(20):  # A Poisson regression.
        target = np.log(trend) + counts / trend - 1
        trend = np.exp(np.polyval(np.polyfit(x, target, 3, w=trend**0.5), x))
    return np.mean((counts / trend - 1) ** 2 - 1 / trend).clip(0) ** 0.5


if __name__ == "__main__":
    folder = helpers.REAL_DATA / "mice"
    cone = pd.read_parquet(folder / "mice_cone_LOS1.parquet")
    print(f"MICE, a cone of {RADIUS} degree in radius: {contrast(cone['z']):.2f}")
    for bias in (1.0, 1.1, 1.25):
        field = sp.simulate.DensityField(0.25, bias=bias, cell=4, cells=256, random_seed=0)
        sky = sp.simulate.universe(
            sp.FlatLambdaCDM(70, 0.25), Z_RANGE, 0.01, area=400, field=field, random_seed=0
        )
        found = [
            contrast(sky["z"][np.degrees(ref.separation(ra, 81, sky["ra"], sky["dec"])) < RADIUS])
            for ra in range(0, 360, 15)
        ]
        print(f"bias {bias}: {np.mean(found):.2f}, with a scatter of {np.std(found):.2f}")
