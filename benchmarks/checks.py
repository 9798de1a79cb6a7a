"""How often sound fits fail the checks of the model, and what those checks cost."""

import gc
import time
import warnings
from collections import Counter

import numpy as np
import pymc as pm

import sirenppl as sp
from benchmarks import studies, universe
from benchmarks.universe import FOOTPRINT, Universe, population
from sirenppl.inference import model_fit, report
from sirenppl.likelihoods import core, dark
from tests import helpers

PRIOR = (40, 100)
OF_THE_MODEL = {*report.ACCEPTABLE, "table resolution", "draws"} - {"railing"}


def physical(kind, H0, count, rng):
    world = Universe(H0, rng, events=count, samples=400, density=1e-4)
    mock = world.chosen_by_direction if kind == "footprint" else world.black_holes
    if kind == "spectral":
        return sp.SpectralSiren, (population(),), mock.injections, mock.events
    if kind == "bright with masses":
        return (
            sp.BrightSiren,
            (mock.counterparts(0.001, rng), population()),
            mock.injections,
            mock.events,
        )
    if kind == "footprint":
        selection = sp.selection.GivenDistance().within(FOOTPRINT)
        return (
            sp.DarkSiren,
            (world.hosts(FOOTPRINT), population(masses=False)),
            selection,
            mock.maps(),
        )
    observed = mock.maps() if kind == "maps under injections" else mock.events
    return sp.DarkSiren, (world.hosts(), population()), mock.injections, observed


def by_distance(kind, H0, count, rng):
    truth = universe.cosmology(H0)
    field = sp.simulate.DensityField(cells=64, random_seed=rng)
    galaxies = sp.simulate.universe(truth, (0, 0.5), 1e-3, area=500, field=field, random_seed=rng)
    form = "cone" if kind == "cones" else "map"
    mock = sp.simulate.localisations(
        truth, galaxies, count, threshold=700, form=form, random_seed=rng
    )
    if kind == "bright":
        return sp.BrightSiren, (mock.counterparts(0.001, rng),), mock.selection, mock.events
    if kind == "cones":
        hosts = sp.Hosts(galaxies, completeness=sp.completeness.Complete())
    else:
        seen = sp.simulate.survey(
            galaxies, magnitude_limit=16.5, redshift_error=0.01, random_seed=rng
        )
        hosts = sp.Hosts(seen, completeness=sp.completeness.MagnitudeLimit("magnitude", 16.5, "K"))
    return sp.DarkSiren, (hosts,), mock.selection, mock.events


def emris(kind, H0, count, rng):
    options = {"events": count, "threshold": 60, "density": 5e-4, "area": 30, "random_seed": rng}
    mock = sp.simulate.emris(universe.cosmology(H0), **options)
    hosts = sp.Hosts(mock.galaxies, completeness=1.0, z_range=mock.z_range)
    return sp.DarkSiren, (hosts, mock.population), mock.selection, mock.events


KINDS = dict.fromkeys(["spectral", "dark with masses", "bright with masses"], physical)
KINDS |= dict.fromkeys(["maps under injections", "footprint"], physical)
KINDS |= dict.fromkeys(["cones", "maps", "bright"], by_distance) | {"EMRIs": emris}


def declaration(kind, H0, count, rng):
    siren, arguments, selection, observed = KINDS[kind](kind, H0, count, rng)

    def declare():
        cosmology = universe.cosmology(pm.Uniform("H0", *PRIOR))
        siren("gw", cosmology, *arguments, selection=selection, observed=observed)

    return declare


def realisation(rng, kind):
    """A true H0 from the prior, and 3 to 100 events."""
    rng = np.random.default_rng([rng.integers(2**32), list(KINDS).index(kind)])
    H0 = rng.uniform(*PRIOR)
    declare = declaration(kind, H0, round(np.exp(rng.uniform(np.log(3), np.log(100)))), rng)
    with pm.Model():
        declare()
        idata = sp.sample(100)
    return idata, {"H0": H0}, {"unchecked": len(sp.report(idata).unchecked)}


def sound(realisations=23, workers=2, folder="results/checks"):
    """Fits of nine kinds whose models are right."""
    result = sp.ensemble(
        realisation, int(realisations), folder, settings={"kind": list(KINDS)}, workers=int(workers)
    )
    total = 0
    for kind in KINDS:
        failed = [
            OF_THE_MODEL & set(text.split(", "))
            for text in result["failed_checks"].sel(kind=kind).values
        ]
        total += sum(map(bool, failed))
        print(f"{kind}: {dict(Counter(name for names in failed for name in names))}")
    fits = result["mean"].sel(parameter="H0").count().item()
    print(f"{total} of {fits} fits fail a check of the model.")
    print(f"{(result['unchecked'] > 0).sum().item()} have a check that could not run.")


def cost():
    """The share of a default fit, from its declaration on, that the checks of the model take."""
    # A full collection takes 0.5 s, and would be charged to whichever step it falls in.
    gc.disable()
    spent = Counter()

    def timed(owner, name):
        function = getattr(owner, name)

        def call(*args, **kwargs):
            began = time.perf_counter()
            found = function(*args, **kwargs)
            spent["checks"] += time.perf_counter() - began
            return found

        setattr(owner, name, call)

    timed(model_fit, "measure")
    for name in ("refuse_duplicates", "require_same_threshold", "refuse_unreached", "fixed_masses"):
        timed(core, name)
    for name in ("sky_draws", "concentration"):
        timed(dark.directions, name)
    for name in ("redshift_edge", "distances", "masses", "directions", "injection_reach"):
        timed(report.model, name)

    def gwtc3():
        folder = helpers.REAL_DATA / "gwtc3"
        events = sp.read_events(folder / "events.h5")
        injections = sp.read_injections(folder / "injections.h5")
        cosmology = helpers.cosmology(pm.Uniform("H0", 20, 140))
        sp.SpectralSiren(
            "gw", cosmology, helpers.population(), selection=injections, observed=events
        )

    rng = np.random.default_rng(0)
    cases = {kind: declaration(kind, 70, 100, rng) for kind in KINDS}
    cases |= {"gwtc3, H0 alone": gwtc3} if helpers.REAL_DATA.is_dir() else {}
    for kind, declare in cases.items():
        gc.collect()
        spent.clear()
        began = time.perf_counter()
        with pm.Model(), warnings.catch_warnings(action="ignore"):
            declare()
            sp.sample(random_seed=0, quiet=True)
        seconds = time.perf_counter() - began
        print(f"{kind}: {spent['checks']:.3f} of {seconds:.2f} s, {spent['checks'] / seconds:.1%}")


if __name__ == "__main__":
    studies.run(sound, cost)
