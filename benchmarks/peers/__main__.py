"""Times sirenppl beside gwpopulation and CHIMERA, on the same data and cores. See `make bench`."""

import argparse
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np

import sirenppl as sp
from benchmarks.peers import common
from benchmarks.peers.with_sirenppl import COLUMNS
from tests import helpers

# Events, injections, the peer, and the scatter in ln L that still counts as agreement. CHIMERA cuts
# each event to 15 pixels and smooths in other ways, so with a catalogue it agrees only roughly.
CASES = {
    "S": (70, 80_000, "gwpopulation", 0.1),
    "L": (1000, 400_000, "gwpopulation", 0.1),
    "catalogue": (70, 80_000, "chimera", 0.5),
}


def simulate(case, path):
    events, injections, peer, _ = CASES[case]
    cosmology, arrays = helpers.cosmology(), {}
    mock = sp.simulate.catalogue(
        cosmology, helpers.population(), events, injections=injections, random_seed=0
    )
    samples = np.array([[table[name] for table in mock.events.values()] for name in COLUMNS[:4]])
    if peer == "chimera":
        sky = sp.simulate.universe(cosmology, (0, common.CATALOGUE_Z_MAX), 3.13e-5, random_seed=0)
        seen = sp.simulate.survey(sky, redshift_error=common.REDSHIFT_ERROR, random_seed=0)
        arrays["galaxies"] = [seen["ra"], seen["dec"], seen["z"].clip(1e-3)]
        rng, shape = np.random.default_rng(0), (2, *samples.shape[1:])
        centres = rng.uniform([0.5, -1], [5.8, 1], (events, 2)).T[..., None]
        samples = np.concatenate([samples, rng.normal(centres, 0.04, shape)])
    found = [mock.injections[name] for name in COLUMNS[:4]]
    np.savez(path, samples=samples, injections=found, total=mock.injections.total, **arrays)


def measure(python, side, *arguments):
    command = [python, "-m", f"benchmarks.peers.with_{side}", *arguments]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--peers", type=Path, help="the peers' environments; by default, this one")
    parser.add_argument("--mode", choices=("NUMBA", "JAX"), default="NUMBA")
    options, folder = parser.parse_args(), Path("results/peers")
    folder.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores, {platform.machine()}, mode {options.mode}\n")
    print("| case | peer | scatter in ln L | ms, ours / peer | ratio | peak GB | preparation, s |")
    print("|---" * 7 + "|")
    versions = {}
    for case in options.cases:
        path, (*_, name, tolerance) = folder / f"{case}.npz", CASES[case]
        if not path.exists():
            simulate(case, path)
        python = options.peers / name / "bin/python" if options.peers else sys.executable
        ours, peer = (
            measure(sys.executable, "sirenppl", path, options.mode),
            measure(python, name, path),
        )
        if not (gap := np.std(np.subtract(ours["values"], peer["values"]), ddof=1)) < tolerance:
            sys.exit(f"{case}: the likelihoods differ: {ours['values']} and {peer['values']}")
        cells = [
            f"{1e3 * ours['seconds']:.3g} / {1e3 * peer['seconds']:.4g}",
            f"{peer['seconds'] / ours['seconds']:.1f}",
            f"{ours['gigabytes']:.2f} / {peer['gigabytes']:.2f}",
            f"{ours['preparation']:.1f} / {peer['preparation']:.1f}"
            if "preparation" in peer
            else "",
        ]
        print(f"| {case} | {name} | {gap:.3f} | {' | '.join(cells)} |", flush=True)
        versions |= ours["versions"] | peer["versions"]
    print("\n" + ", ".join(f"{name} {number}" for name, number in versions.items()))
