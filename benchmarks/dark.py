"""Speed and accuracy of dark and bright sirens. Run `python -m benchmarks.dark --help`."""

import resource
from time import perf_counter

import healpy as hp
import numpy as np
import pandas as pd
import pymc as pm
from astropy.cosmology import FlatLambdaCDM
from scipy import special, stats

import sirenppl as sp
from benchmarks.studies import run
from tests import gw170817, helpers, many_modes, scenes
from tests import reference_hosts as ref

TRUTH = sp.FlatLambdaCDM(70, 0.3065)


def fit(hosts, events, selection, population=None, prior=(40, 100), **options):
    with pm.Model():
        cosmology = sp.FlatLambdaCDM(pm.Uniform("H0", *prior), 0.3065)
        sp.DarkSiren("gw", cosmology, hosts, population, selection=selection, observed=events)
        return sp.sample(quiet=True, **options)


def accuracy():
    """The scatter of the total's error across the posterior of 200 events."""
    for kind in ("cone", "map", "samples"):
        for error, scatter in ((0, 0.01), (0, 0.3), (0.002, 0.1), (0.05, 0.01), (0.05, 0.3)):
            rng = np.random.default_rng(0)
            table = scenes.galaxies(6000, rng, error)
            pairs = scenes.events(kind, table, 200, scatter, rng, area=30)
            hosts = sp.Hosts(table, completeness=0.9, weight="mass", z_range=scenes.Z_RANGE)
            selection = sp.selection.DistanceCut(scenes.THRESHOLD, scatter)
            model = scenes.dark_model(hosts, scenes.observed(pairs), selection)
            idata = sp.sample(model=model, random_seed=0, quiet=True)
            draws = idata.posterior["H0"].values[0]
            rows = np.argsort(draws)[np.linspace(5, 994, 7).astype(int)]
            step = min(scatter / 5, 0.01)
            catalogue = ref.Catalogue(table, scenes.Z_RANGE, 0.9, weights=table["mass"], step=step)
            detected = ref.distance_cut(scenes.THRESHOLD, scatter)
            expected = scenes.reference_terms(catalogue, pairs, draws[rows], detected)
            errors = idata.log_likelihood["gw"].values[0, rows] - expected
            print(
                f"{kind}, sigma_z {error}, scatter {scatter}: H0 sd {draws.std():.2g},",
                f"range of the total's error {np.ptp(errors.sum(axis=1)):.4f},",
                f"worst term {np.abs(errors).max():.4f}",
                flush=True,
            )


def grid():
    """Kolmogorov distances of 40,000 draws from a dense posterior, for one event of many modes."""
    for free in ((), ("Om0",), ("Om0", "gamma"), ("Om0", "gamma", "f")):
        began = perf_counter()
        draws = 10_000 if len(free) < 3 else 1000
        idata = sp.sample(draws, model=many_modes.model(free), random_seed=0, quiet=True)
        seconds = perf_counter() - began
        found = stats.kstest(np.ravel(idata.posterior["H0"]), many_modes.cdf(free))
        print(
            free,
            idata.attrs["method"],
            f"{found.statistic:.4f} (p {found.pvalue:.2f}), {seconds:.0f} s",
        )


def real():
    """GW170817."""
    for name, expected in gw170817.EXPECTED.items():
        found = [np.round(gw170817.bright(helpers.REAL_DATA, name, far), 1) for far in (10, 190)]
        print(name, "expected", expected, "with beta as H0^3", found[0], "to 190 Mpc", found[1])
    for completeness in (gw170817.LIMIT, sp.completeness.Complete()):
        peak, ranked = gw170817.dark(helpers.REAL_DATA, completeness)
        print(f"dark, {type(completeness).__name__}: peak {peak:.1f}")
        print(ranked[["id_2mass", "name", "z", "probability"]].head(5))


def bias(names="exact,photometric,Complete", limit=17, realisations=200):
    """H0 from a magnitude-limited catalogue, in a new clustered universe each time."""
    population, limit, rows = sp.Population(z_range=(0, 0.6)), float(limit), []
    limited = sp.completeness.MagnitudeLimit("magnitude", limit, "K")
    cases = {
        "exact": (0, limited),
        "photometric": (0.03, limited),
        "Complete": (0, sp.completeness.Complete()),
    }
    for seed in range(int(realisations)):
        rng = np.random.default_rng(seed)
        universe = sp.simulate.universe(TRUTH, population.z_range, 0.002, area=400, random_seed=rng)
        mock = sp.simulate.localisations(
            TRUTH, universe, 100, threshold=1550, area=2, random_seed=rng
        )
        held = np.mean(universe["magnitude"][mock.truth["host"]] <= limit)
        for case in names.split(","):
            error, completeness = cases[case]
            galaxies = sp.simulate.survey(
                universe, magnitude_limit=limit, redshift_error=error, random_seed=rng
            )
            hosts = sp.Hosts(galaxies, completeness=completeness)
            idata = fit(hosts, mock.events, mock.selection, population, draws=250, random_seed=rng)
            H0 = idata.posterior["H0"].values
            rows.append(
                {
                    "case": case,
                    "held": held,
                    "bias": H0.mean() - 70,
                    "sd": H0.std(),
                    "rank": np.mean(H0 < 70),
                    "log_bias": np.average(np.log(H0 / 70), weights=1 / H0),
                }
            )
    for case, table in pd.DataFrame(rows).groupby("case"):
        mean = table.drop(columns="case").mean()
        print(
            f"{case}: holds {mean.held:.0%} of the hosts; "
            f"bias {mean.bias:.2f} +- {table.bias.sem():.2f}, "
            f"sd {mean.sd:.2f}, ratio {mean.bias / mean.sd:.2f}; truth within the 68% interval "
            f"{np.mean(np.abs(table['rank'] - 0.5) < 0.34):.0%}; "
            f"under a prior of 1 / H0, the bias of ln H0 is {mean.log_bias:.4f} "
            f"+- {table.log_bias.sem():.4f}"
        )


def multi_order_map(ra, dec, area, distance):
    """A blob with 10,000 to 40,000 tiles, as in an alert, and a distance error of 25%."""
    width = np.radians((area / 14.5) ** 0.5)
    order = round(np.log2(12 / width))
    pixels = hp.query_disc(2**order, hp.ang2vec(ra, dec, lonlat=True), 6 * width, nest=True)
    tile_ra, tile_dec = hp.pix2ang(2**order, pixels, nest=True, lonlat=True)
    density = np.exp(-0.5 * (ref.separation(ra, dec, tile_ra, tile_dec) / width) ** 2)
    density /= density.sum() * hp.nside2pixarea(2**order)
    mu = distance * np.exp(0.2 * np.tanh(np.radians(tile_dec - dec) / width))
    return sp.SkyMap(density, mu, 0.25 * mu, uniq=pixels + 4 * 4**order)


def prepare(millions=20):
    """Photometric galaxies over the whole sky, against 100 maps of 20 to 2,000 square degrees."""
    rng = np.random.default_rng(0)
    table = scenes.galaxies(int(float(millions) * 1e6), rng, error=0.015)
    table = {name: table[name] for name in ("ra", "dec", "z", "sigma_z", "mass")}
    areas, distances = np.geomspace(20, 2000, 100), rng.uniform(200, 1500, 100)
    maps = list(map(multi_order_map, table["ra"], table["dec"], areas, distances))
    began = perf_counter()
    hosts = sp.Hosts(sp.Galaxies(table), completeness=0.5, weight="mass")
    model = scenes.dark_model(hosts, maps, sp.selection.DistanceCut(1600, 0.25))
    print(f"prepared in {perf_counter() - began:.0f} s")
    value_and_gradient = model.compile_fn([model.logp(), model.dlogp()])
    point = model.initial_point()
    for _ in range(2):
        began = perf_counter()
        for _ in range(500):
            value_and_gradient(point)
    print(f"value and gradient {2 * (perf_counter() - began):.2f} ms")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


def speed():
    """200 cones of 50 square degrees at 270 galaxies each, against a sum over the galaxies."""
    field, z_range = sp.simulate.DensityField(random_seed=0), (0.15, 0.7)
    universe = sp.simulate.universe(TRUTH, z_range, 5.1e-4, area=5000, field=field, random_seed=0)
    mock = sp.simulate.localisations(TRUTH, universe, 200, threshold=1550, area=50, random_seed=0)
    print(f"{len(universe) / 5000:.0f} galaxies per square degree")
    for error, timed_events in ((0, 200), (0.01, 4)):
        galaxies = sp.simulate.survey(universe, redshift_error=error, random_seed=0)
        for _ in range(2):
            began = perf_counter()
            hosts = sp.Hosts(galaxies, completeness=sp.completeness.Complete(), z_range=z_range)
            idata = fit(hosts, mock.events, mock.selection, random_seed=0)
            whole = perf_counter() - began
        ours = idata.attrs["grid_seconds"] + idata.attrs["check_seconds"]
        cones = list(mock.events.values())[:timed_events]
        each = numpy_seconds(galaxies, cones, z_range) * 200 / timed_events
        print(
            f"errors of {error} (1 + z): {ours:.2f} s once compiled, {whole:.1f} s in all. "
            f"NumPy takes {each:.3f} s for each H0: "
            f"{100 * each / ours:.0f} times as long for 100 values, and "
            f"{768 * each / ours:.0f} times for the 768 that our grid begins with"
        )


def numpy_seconds(galaxies, cones, z_range):
    """For one value of H0, with each cone's galaxies, their weights and H0 x distance at hand."""
    unit_distance, offsets = ref.curves(FlatLambdaCDM(1, 0.3065))[0], np.linspace(-4, 4, 21)
    seconds = 0.0
    for cone in cones:
        rows = ref.Cone(**vars(cone)).near(galaxies["ra"], galaxies["dec"])
        z, sigma = galaxies["z"][rows, None], galaxies["sigma_z"][rows, None]
        weights = 1 / (1 + z)
        if sigma.any():
            z = np.clip(z + sigma * offsets, *z_range)
            weights = np.exp(-(offsets**2) / 2) * ref.FIDUCIAL_VOLUME(z)
            weights /= weights.sum(axis=1, keepdims=True) * (1 + z)
        scaled, weights, began = unit_distance(z).ravel(), weights.ravel(), perf_counter()
        for H0 in np.linspace(40, 100, 10):
            d = scaled / H0
            evidence = weights @ ref.normal(cone.distance, d, 0.1 * d)
            np.log(evidence / (weights @ special.ndtr((1550 - d) / (0.1 * d))))
        seconds += (perf_counter() - began) / 10
    return seconds


if __name__ == "__main__":
    run(accuracy, grid, real, bias, prepare, speed)
