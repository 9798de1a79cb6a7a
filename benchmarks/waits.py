"""Everything that a user waits for, at two sizes. Run `python -m benchmarks.waits`.

An unrecorded round comes first, so that the table shows what a second run of a script waits for.
The seeds are fresh.
"""

import os
import subprocess
import sys
import warnings
from collections import defaultdict
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import healpy
import numpy as np
import pandas as pd
import pymc as pm
from matplotlib import pyplot

import sirenppl as sp
from benchmarks.peers.common import seconds_each
from tests import helpers, releases
from tests.test_emris import write_event

TRUTH, SIZES, table = helpers.cosmology(), (20, 200), defaultdict(dict)
FIT = """
import sirenppl as sp, warnings
from benchmarks.waits import spectral_model
warnings.simplefilter("ignore")
events, injections = sp.read_events("data/events.h5"), sp.read_injections("data/injections.h5")
model = spectral_model(events.select(list(events)[:10]), injections.subsample(0.1))
print(sp.sample(10, tune=10, chains=1, model=model, quiet=True).attrs["compile_seconds"])
"""


def timed(label, call, *args, **kwargs):
    began = perf_counter()
    found = call(*args, **kwargs)
    table[label][size] = perf_counter() - began
    return found


def free_cosmology():
    return helpers.cosmology(pm.Uniform("H0", 20, 140))


def spectral_model(events, injections):
    def population():
        shape = {"alpha": pm.Normal("alpha", 3, 1), "peak_mean": pm.Normal("peak_mean", 34, 4)}
        return helpers.population(gamma=pm.Normal("gamma", 2.7, 2), **shape)

    return helpers.siren_model(events, injections, population)


def fitted(label, kind, *parts, **data):
    with pm.Model():
        siren = timed(f"declare {label}", kind, "gw", free_cosmology(), *parts, **data)
        return siren, timed(f"sp.sample, {label}", sp.sample, quiet=True)


def draw(name, *args):
    timed(f"plot.{name}", lambda: getattr(sp.plot, name)(*args).figure.savefig(BytesIO()))
    pyplot.close("all")


def spectral(folder):
    truth = TRUTH, helpers.population()
    mock = timed("simulate.catalogue", sp.simulate.catalogue, *truth, size, samples=1000)
    timed("simulate.injections", sp.simulate.injections, *truth, 400 * size)
    sp.write_events(mock.events, folder / "events.h5")
    sp.write_injections(mock.injections, folder / "found.h5")
    events = timed("read_events", sp.read_events, folder / "events.h5")
    injections = timed("read_injections", sp.read_injections, folder / "found.h5")
    path = releases.write_injections(
        folder / "o4.h5", "o4", releases.campaign(2000 * size, 0, 0), 1
    )
    timed("read_injections, O4's layout", sp.read_injections, path, far=1)
    model = timed("declare a spectral siren", spectral_model, events, injections)
    gradient, point = model.compile_dlogp(), model.initial_point()
    gradient(point)
    table["one exact gradient"][size] = seconds_each(lambda: gradient(point), 0.5)
    draws = 1000 if size in SIZES else 20
    idata = timed("sp.sample, spectral", sp.sample, draws, model=model, quiet=True)
    options = {"tune": draws // 4, "chains": 2, "model": model, "progressbar": False}
    timed("pm.sample, 2 x (250 + 250) draws", pm.sample, draws // 4, **options)
    for call in (sp.loo, sp.waic, sp.report, sp.influence, sp.event_summary, sp.predictive_check):
        timed(call.__name__, call, idata)
    for name in ("H0", "mass_spectrum", "rate", "expansion_rate", "predictive_check"):
        draw(name, idata)


def galaxies(folder):
    universe = timed("simulate.universe", sp.simulate.universe, TRUTH, (0, 0.4), area=15 * size)
    seen = timed("simulate.survey", sp.simulate.survey, universe, magnitude_limit=18)
    pd.DataFrame(seen.table).to_csv(folder / "seen.csv", index=False)
    seen = timed("read_galaxies, text", sp.read_galaxies, folder / "seen.csv")
    ones, names = np.ones(12 * 128**2), ["PROB", "DISTMU", "DISTSIGMA", "DISTNORM"]
    for k in range(size // 10):
        layers = [ones / len(ones), 400 * ones, 80 * ones, ones / (400**2 + 80**2)]
        healpy.write_map(folder / f"{k}.fits", layers, column_names=names, dtype=float)
    timed("read_skymaps, a tenth as many", sp.read_skymaps, folder / "*.fits")
    limit = sp.completeness.MagnitudeLimit("magnitude", 18, "K")
    hosts = timed("Hosts", sp.Hosts, seen, completeness=limit)
    for form in ("cone", "map"):
        make, options = sp.simulate.localisations, {"threshold": 800, "form": form}
        mock = timed(f"simulate.localisations, {form}s", make, TRUTH, universe, size, **options)
        data = {"selection": mock.selection, "observed": mock.events}
        siren, idata = fitted(f"dark {form}s", sp.DarkSiren, hosts, **data)
    fitted("bright sirens", sp.BrightSiren, mock.counterparts(0.001), **data)
    ranked = timed("host_probabilities", siren.host_probabilities, siren.events[0], idata)
    for name in ("single_events", "distance_redshift", "completeness"):
        draw(name, idata)
    draw("line_of_sight", idata, siren.events[0])
    draw("sky_map", mock.events[siren.events[0]], ranked)


def emris(folder):
    options = {"years": size / 294, "density": 0.002, "area": 60}
    mock = timed("simulate.emris", sp.simulate.emris, TRUTH, **options)
    with pm.Model():
        cosmology = sp.FlatwCDM(67.9, 0.3065, pm.Uniform("w0", -3, -0.3))
        hosts = sp.Hosts(mock.galaxies, completeness=1.0, z_range=mock.z_range)
        data = {"selection": mock.selection, "observed": mock.events}
        timed("declare EMRIs", sp.DarkSiren, "gw", cosmology, hosts, mock.population, **data)
        draw("equation_of_state", timed("sp.sample, EMRIs", sp.sample, quiet=True))
    for k in range(size):
        write_event(folder).rename(folder / f"EVENT_{k}")
    timed("read_emris", sp.read_emris, folder)


def realisation(rng, events):
    universe = sp.simulate.universe(TRUTH, (0, 0.3), area=100, random_seed=rng)
    mock = sp.simulate.localisations(TRUTH, universe, events, threshold=600, random_seed=rng)
    with pm.Model():
        hosts = sp.Hosts(universe, completeness=sp.completeness.Complete())
        sp.DarkSiren("gw", free_cosmology(), hosts, selection=mock.selection, observed=mock.events)
        return sp.sample(), {"H0": 67.9}


def ensembles(folder):
    options = {"settings": {"events": [size]}, "progressbar": False}
    result = timed("an ensemble of 8", sp.ensemble, realisation, 8, folder / "runs", **options)
    timed("summarise", sp.summarise, result)
    draw("pp", result)
    draw("averaged_posterior", result)


def python(code, **environment):
    began, command = perf_counter(), [sys.executable, "-c", code]
    done = subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return perf_counter() - began, done.stdout


def starting():
    for code in ("", ", sirenppl", ", sirenppl; from sirenppl import *"):
        seconds = np.median([python(f"import pymc{code}")[0] for _ in range(5)])
        print(f"import pymc{code}: {seconds:.2f} s")
    with TemporaryDirectory() as cache:
        empty = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        for run in ("first", "second"):
            print(f"compiling, {run} run: {float(python(FIT, **empty)[1]):.1f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    starting()
    for size in (10, *SIZES):  # noqa: B007
        for stage in (spectral, galaxies, emris, ensembles):
            with TemporaryDirectory() as scratch:
                stage(Path(scratch))
    for label, seconds in table.items():
        print(f"| {label} | {' | '.join(f'{seconds[size]:.2g}' for size in SIZES)} |")
