"""CHIMERA's preparation and value, with a catalogue and masses. Usage: ... value DATA.npz"""

import sys
from pathlib import Path
from time import perf_counter

import CHIMERA
import h5py
import jax
import jax.numpy as jnp
import numpy as np
from CHIMERA.catalog import catalog

from benchmarks.peers import common

NAMES = {"m_min": "m_low", "m_max": "m_high", "peak_fraction": "lambda_peak", "z_peak": "zp"}
NAMES |= {"peak_mean": "mu_g", "peak_width": "sigma_g"}


def main(path):
    # As shipped, JAX compiles this again for each pixel's number of galaxies, which takes minutes.
    catalog.trapz = np.trapezoid
    data, catalogue = np.load(path), Path(path).with_suffix(".h5")
    with h5py.File(catalogue, "w") as file:
        file.update(zip(("ra_gal", "dec_gal", "z_cgal"), data["galaxies"], strict=True))
    m1, m2, distance, prior, ra, dec = map(jnp.asarray, data["samples"])
    events = CHIMERA.data.theta_pe_det(m1, m2, distance / 1e3, ra=ra, dec=dec, pe_prior=prior * 1e3)
    m1, m2, distance, prior = map(jnp.asarray, data["injections"])
    injections = CHIMERA.data.theta_inj_det(m1, m2, distance / 1e3, prior * 1e3)

    began, cosmology = perf_counter(), CHIMERA.cosmo.flrw(H0=67.9, Om0=0.3065)
    events = CHIMERA.data.pixelize_gw_catalog(events, [8, 16, 32, 64, 128, 256, 512], 15, 0.9)
    grids = CHIMERA.compute_z_grids(cosmology, events, {"H0": list(common.PRIORS["H0"])})
    hosts = catalog.pixelated_catalog(
        CHIMERA.completeness.dVdz_completeness([0.0, common.CATALOGUE_Z_MAX]),
        cosmo=cosmology,
        z_grids=grids,
        fname_data_gal=str(catalogue),
        data_gw_pixelated=events,
        z_err=common.REDSHIFT_ERROR,
    )
    parts = cosmology, CHIMERA.mass.plp(), CHIMERA.rate.madau_dickinson()
    likelihood = CHIMERA.hyperlikelihood(
        events,
        grids,
        CHIMERA.population(*parts, gal_cat=hosts),
        CHIMERA.selection_function(injections, float(data["total"])),
        kind_p_gw3d="marginalized",
    )
    prepared = perf_counter() - began

    def value(point):
        return jax.block_until_ready(likelihood(**{NAMES.get(k, k): v for k, v in point.items()}))

    values = [float(value(point)) for point in common.points()]
    seconds = common.seconds_each(lambda: value(common.TRUTH))
    common.finish(("chimera-gw", "jax"), values=values, seconds=seconds, preparation=prepared)


if __name__ == "__main__":
    main(sys.argv[2])
