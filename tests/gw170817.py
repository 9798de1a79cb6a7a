"""GW170817 as a bright and as a dark siren, for the tests and the benchmarks."""

import h5py
import numpy as np
import pandas as pd
import pymc as pm

import sirenppl as sp
from tests import helpers

NGC_4993 = "13094770-2323017"
# The mode and the 68% highest-density interval, under a prior of 1 / H0.
EXPECTED = {
    "highSpin": (68.3, 61.5, 80.5),
    "lowSpin": (68.5, 61.0, 86.5),
    "P1800061": (69.5, 62.8, 82.3),
}
C = 299_792.458
LIMIT = sp.completeness.MagnitudeLimit("Ks_iso_mag", 11.75, "K")
H0S = np.arange(20.1, 220, 0.2)


def posterior_curve(model):
    terms = helpers.terms_function(model)
    return np.exp([terms(H0=H0)[0] for H0 in H0S])


def bright(folder, name, horizon=10):
    if name == "P1800061":
        table = pd.read_csv(
            folder / "gw170817/high_spin_PhenomPNRT_posterior_samples.dat.gz", sep=r"\s+"
        )
    else:
        with h5py.File(folder / "gw170817/GW170817_GWTC-1.hdf5") as file:
            table = file[f"IMRPhenomPv2NRT_{name}_posterior"][()]
    distance = table["luminosity_distance_Mpc"]
    samples = {
        "mass_1": table["m1_detector_frame_Msun"],
        "luminosity_distance": distance,
        "prior": distance**2,
    }
    with pm.Model() as model:
        sp.BrightSiren(
            "gw",
            helpers.cosmology(pm.Uniform("H0", 20, 220)),
            {"GW170817": sp.Counterpart(3017 / C, 166 / C)},
            # The expected values take beta as H0 cubed, which is the limit of a near horizon.
            selection=sp.selection.DistanceCut(horizon, 0.1),
            observed=sp.Events({"GW170817": samples}),
        )
    density = posterior_curve(model) / H0S
    ranked = np.argsort(-density)
    inside = H0S[ranked[np.cumsum(density[ranked]) <= 0.683 * density.sum()]]
    return H0S[ranked[0]], inside.min(), inside.max()


def dark(folder, completeness=LIMIT):
    """The peak under a flat prior, and the ranked hosts."""
    table = pd.read_csv(folder / "galaxies/2mrs_reconstructed.csv.gz")
    table = table.rename(columns={"ra_deg": "ra", "dec_deg": "dec"})
    table = table.assign(z=table["cz_helio_kms"] / C, sigma_z=table["e_cz_kms"].fillna(0) / C)
    galaxies = sp.Galaxies(table, frame="heliocentric", peculiar_velocity=200)
    with pm.Model() as model:
        siren = sp.DarkSiren(
            "gw",
            helpers.cosmology(pm.Uniform("H0", 20, 220)),
            sp.Hosts(galaxies, completeness=completeness),
            selection=sp.selection.DistanceCut(190, 0.1),
            observed=sp.read_skymaps(folder / "skymaps/GW170817_skymap.fits.gz"),
        )
        idata = sp.sample(random_seed=0, quiet=True)
    return H0S[posterior_curve(model).argmax()], siren.host_probabilities("GW170817", idata)
