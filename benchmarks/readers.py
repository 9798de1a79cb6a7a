"""Speed and memory of the readers. Run `python -m benchmarks.readers --help`."""

import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from time import perf_counter, process_time

import h5py
import numpy as np

import sirenppl as sp
from benchmarks.studies import run
from tests import releases

GLADE_ROW = (
    "{number} null null null 12505314+4107125 J125053.14+410712.7 null G {ra:.6f} {dec:.6f} "
    "18.812 null 0 -19.4135 16.084 0.015 15.418 0.015 {K:.3f} 0.015 15.611 null 16.12 null 0 "
    "19.1234 0.1234 {z:.15f} {z:.15f} 1 0.0007320200807231 0.015119468 815.876007 63.263033 1 "
    "0.3 0.2 1 3.7 0.8\n"
)


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def glade(millions=23):
    """A generated GLADE+ file, which needs 6 GB of temporary disk."""
    values = np.random.default_rng(0).uniform([0, -90, 10, 0.01], [360, 90, 16, 0.4], (100_000, 4))
    block = "".join(
        GLADE_ROW.format(number=k, ra=ra, dec=dec, K=K, z=z)
        for k, (ra, dec, K, z) in enumerate(values)
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "GLADE+.txt"
        with path.open("w") as file:
            file.writelines([block] * round(10 * float(millions)))
        began = perf_counter()
        galaxies = sp.read_galaxies(path)
        print(
            f"{path.stat().st_size / 1e9:.1f} GB in {perf_counter() - began:.0f} s;",
            f"peak {peak_gb():.1f} GB",
        )
        sp.write_galaxies(galaxies, path)
        del galaxies
        began = perf_counter()
        sp.read_galaxies(path)
        print(f"read back from write_galaxies in {perf_counter() - began:.0f} s")


def pesummary():
    """One analysis of 400,000 samples and 160 parameters."""
    names = ["mass_1", "mass_2", "luminosity_distance", *(f"other_{k}" for k in range(157))]
    block = np.full(4000, 100.0, [(name, float) for name in names])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "GW230529.h5"
        with h5py.File(path, "w") as file:
            samples = file.create_dataset("C00:Mixed/posterior_samples", (400_000,), block.dtype)
            for start in range(0, 400_000, 4000):
                samples[start : start + 4000] = block
        before, began = peak_gb(), perf_counter()
        sp.read_events(path, prior="euclidean")
        print(
            f"{path.stat().st_size / 1e6:.0f} MB in {perf_counter() - began:.1f} s;",
            f"the peak grew by {1000 * (peak_gb() - before):.0f} MB",
        )


def gwtc5(events=236, samples=10_000, found=1_500_000):
    """Files in the released layouts, which need 4 GB of temporary disk at GWTC-5's size."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Another process writes them, so that the peak of memory is the readers' own.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_gwtc5, folder, int(events), int(samples), int(found)).result()
        began = perf_counter()
        cpu = process_time()
        read = sp.read_events(folder / "samples")
        middle = perf_counter()
        injections = sp.read_injections(folder / "mixture.hdf", far=1)
        print(repr(read).partition("\n")[0], f"in {middle - began:.1f} s")
        print(injections, f"in {perf_counter() - middle:.1f} s")
        print(
            f"together {perf_counter() - began:.1f} s, {process_time() - cpu:.1f} CPU s;",
            f"peak {peak_gb():.2f} GB",
        )


def write_gwtc5(folder, events, samples, found):
    """Each event has five labels, which share one table of 160 parameters to spare the disk."""
    (folder / "samples").mkdir()
    rng = np.random.default_rng(0)
    for index in range(events):
        table = releases.posterior("uniform", samples, seed=index)
        m1 = table["mass_1"]
        m2 = table["mass_2"]
        table |= {"chirp_mass": (m1 * m2) ** 0.6 / (m1 + m2) ** 0.2, "mass_ratio": m2 / m1}
        table |= {"total_mass": m1 + m2, "redshift": table["luminosity_distance"] / 6000}
        for k in "12":
            size = rng.uniform(0, 0.99, samples)
            tilt = np.arccos(rng.uniform(-1, 1, samples))
            table |= {f"a_{k}": size, f"tilt_{k}": tilt, f"cos_tilt_{k}": np.cos(tilt)}
            table |= {f"spin_{k}x": size * np.sin(tilt), f"spin_{k}y": 0 * size}
            table[f"spin_{k}z"] = size * np.cos(tilt)
            table[f"mass_{k}_source"] = table[f"mass_{k}"] / (1 + table["redshift"])
        table["chi_eff"] = (m1 * table["spin_1z"] + m2 * table["spin_2z"]) / (m1 + m2)
        table |= {f"other_{k}": m1 for k in range(160 - len(table))}
        name = f"GW{date(2024, 4, 11) + timedelta(index):%y%m%d}_120000"
        path = folder / f"samples/IGWN-GWTC5p0-29ebe06b7_25-{name}-combined_PEDataRelease.hdf5"
        releases.pesummary(path, {"C00:SEOBNRv5PHM": (table, releases.PRIORS["lal"])})
        with h5py.File(path, "a") as file:
            for label in ("IMRPhenomXPHM-SpinTaylor", "IMRPhenomXPNR", "NRSur7dq4"):
                file[f"C00:{label}"] = file["C00:SEOBNRv5PHM"]
            file["C00:Mixed/posterior_samples"] = file["C00:SEOBNRv5PHM/posterior_samples"]
    # As in the release, about half of the stored injections were missed.
    drawn = releases.campaign(60_000, seed=0, spin_power=0)
    drawn["snr"] = rng.uniform(6, 14, 60_000)
    path = releases.write_injections(folder / "mixture.hdf", "polar", drawn, years=3)
    copies = -(-found // len(sp.read_injections(path, far=1)))
    with h5py.File(path, "a") as file:
        block = file.pop("events")[()]
        table = {name: block[name] for name in block.dtype.names}
        missed = np.full(len(block), np.inf)
        table |= {f"{run}_search{k}_far": missed for run in ("o3", "o4a", "o4b") for k in range(4)}
        table |= {f"other_{k}": missed for k in range(20)}
        file["events"] = np.tile(releases.records(table), copies)
        file.attrs["total_generated"] *= copies


if __name__ == "__main__":
    run(glade, pesummary, gwtc5)
