"""Speed and memory of the readers. Run `python -m benchmarks.readers --help`."""

import resource
import tempfile
from pathlib import Path
from time import perf_counter

import h5py
import numpy as np

import sirenppl as sp
from benchmarks.studies import run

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


if __name__ == "__main__":
    run(glade, pesummary)
