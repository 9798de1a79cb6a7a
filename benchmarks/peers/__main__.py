"""Times sirenppl beside gwpopulation and CHIMERA, on the same data and cores. See `make bench`."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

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
PAGE, FOLDER, WANTED_ESS = helpers.ROOT / "docs/speed.md", Path("results/peers"), 1000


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


def measure(python, side, *arguments, **environment):
    command, began = [python, "-m", f"benchmarks.peers.with_{side}", *arguments], perf_counter()
    done = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )
    found = json.loads(done.stdout.splitlines()[-1])
    versions.update(found["versions"])
    return found | {"whole": perf_counter() - began}


def python_of(peer):
    return options.peers / peer / "bin/python" if options.peers else sys.executable


def data_of(case):
    if not (path := FOLDER / f"{case}.npz").exists():
        simulate(case, path)
    return path


def likelihood_rows(case):
    *_, name, tolerance = CASES[case]
    job, path = "value" if name == "chimera" else "gradient", data_of(case)
    ours = measure(sys.executable, "sirenppl", job, path, options.mode)
    peer = measure(python_of(name), name, job, path)
    if not (gap := np.std(np.subtract(ours["values"], peer["values"]), ddof=1)) < tolerance:
        sys.exit(f"{case}: the likelihoods differ: {ours['values']} and {peer['values']}")
    note = f"ln L differs with a scatter of {gap:.3f}"
    yield row(case, f"{job}, ms", 1e3 * ours["seconds"], 1e3 * peer["seconds"], note)
    yield row(case, "peak memory, GB", ours["gigabytes"], peer["gigabytes"])
    if "preparation" in peer:
        yield row(case, "preparation, s", ours["preparation"], peer["preparation"])
    elif not options.no_fits:
        yield posterior_row(case, peer["seconds"])


def posterior_row(case, peer_gradient):
    """Ours starts with nothing compiled. The peer's count of steps is no timing, so it is kept."""
    if not (path := FOLDER / "steps.json").exists():
        found = measure(python_of("gwpopulation"), "gwpopulation", "posterior", data_of("S"))
        path.write_text(json.dumps(found))
    peer = json.loads(path.read_text())
    steps = peer["warm_up"] + WANTED_ESS * peer["steps"] / peer["ess"]
    with TemporaryDirectory() as cache:
        empty = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        ours = measure(sys.executable, "sirenppl", "posterior", data_of(case), "NUMBA", **empty)
    seconds = ours["whole"] + ours["sampling"] * max(WANTED_ESS / ours["ess"] - 1, 0)
    note = (
        f"ours: ESS {ours['ess']:,.0f}, failed checks: {', '.join(ours['failures']) or 'none'}. "
        f"The peer's is an estimate, of {steps:,.0f} steps; its R-hat was {peer['r_hat']:.3f}"
    )
    return row(case, "1,000 effective samples of H0, s", seconds, steps * peer_gradient, note)


def row(case, quantity, ours, peer, note=""):
    cells = [f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (ours, peer, peer / ours)]
    print(line := f"| {' | '.join([case, quantity, *cells, note])} |", flush=True)
    return line


def hardware():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{os.cpu_count()} cores, {named[1] if named else platform.processor()}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--peers", type=Path, help="the peers' environments; by default, this one")
    parser.add_argument("--mode", choices=("NUMBA", "JAX"), default="NUMBA")
    parser.add_argument("--no-fits", action="store_true", help="time only the likelihoods")
    parser.add_argument("--write", action="store_true", help=f"put the table in {PAGE.name}")
    options, versions = parser.parse_args(), {}
    FOLDER.mkdir(parents=True, exist_ok=True)
    lines = ["| case | measure | ours | peer | ratio | |", "|---" * 6 + "|"]
    lines += [line for case in options.cases for line in likelihood_rows(case)]
    print(footer := f"{hardware()}; {', '.join(map(' '.join, versions.items()))}.")
    if options.write:
        before, _, after = PAGE.read_text().split(mark := "<!-- make bench -->")
        PAGE.write_text("\n\n".join([before + mark, "\n".join(lines), footer, mark + after]))
