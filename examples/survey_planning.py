"""Is a dark siren worth following up? After section 2 and appendix A of Cross-Parkin et al. 2025.

A localisation much larger than the homogeneity scale holds little structure to measure H0 with, and
a deep survey of even a small one takes many nights.
"""

# %%
import numpy as np
import pandas as pd

import sirenppl as sp

cosmology, SQUARE_DEGREE = sp.FlatLambdaCDM(H0=70, Om0=0.25), np.radians(1) ** 2


def value(tensor):
    return tensor.eval(mode="FAST_COMPILE")


# %% The comoving volume within one error of the distance, over that of a sphere of 100 Mpc/h.
distances, sphere, volumes = np.array([500, 1000, 1500]), 4 / 3 * np.pi * (100 / 0.7) ** 3, {}
for scatter in (0.1, 0.2):
    ends = np.outer([1 - scatter, 1 + scatter], distances)
    near, far = value(cosmology.comoving_distance(cosmology.redshift(ends)))
    for area in (1, 10, 50):
        volumes[scatter, area] = area * SQUARE_DEGREE * (far**3 - near**3) / 3 / sphere
volumes = pd.DataFrame(volumes, pd.Index(distances, name="Mpc")).T
print(volumes.rename_axis(["distance error", "deg2"]).round(3))

# %% Galaxies per square degree, from GAMA's r-band luminosity function (Loveday et al. 2012).
M_STAR, ALPHA, PHI_STAR = -20.73, -1.26, 0.009  # For h = 1, and per (Mpc/h)^3.
z, M = np.linspace(0.002, 1, 500), np.linspace(-25, -12, 1301)[:, None]
light = 10 ** (0.4 * (M_STAR - M))
per_magnitude = 0.4 * np.log(10) * PHI_STAR * light ** (ALPHA + 1) * np.exp(-light)
apparent = M + 5 * np.log10(0.7 * value(cosmology.luminosity_distance(z))) + 25
per_z = 0.7**3 * value(cosmology.differential_comoving_volume(z)) * SQUARE_DEGREE
cells = per_magnitude * per_z * (M[1] - M[0]) * (z[1] - z[0])

# %% Against the sky's noise, an exposure grows as one over the flux squared. Set your own here.
HOURS_AT_21 = 0.5
hours = HOURS_AT_21 * 10 ** (0.8 * (apparent - 21))
# Fibres per square degree, minutes to place them, and whether that goes on during an exposure.
INSTRUMENTS = {"AAT": (101, 40, True), "DESI": (621, 2, False)}
plan = {}
for limit in (19, 20, 21, 22):
    count, exposure = (np.sum(v[apparent < limit]) for v in (cells, cells * hours))
    plan[limit] = {"galaxies": count, "fibre hours": exposure}
    for name, (fibres, minutes, overlaps) in INSTRUMENTS.items():
        times = np.ceil(count / fibres) * minutes / 60, exposure / fibres
        plan[limit][f"{name} hours"] = max(times) if overlaps else sum(times)
plan = pd.DataFrame(plan).T.rename_axis("r limit")
print(plan.round(1))
