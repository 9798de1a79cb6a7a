"""The bias of each route through one physical universe. Run `python -m benchmarks.routes -h`."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import softmax

import sirenppl as sp
from benchmarks import universe
from benchmarks.universe import FOOTPRINT, GAMMA, population
from sirenppl.data.sky import cap_radius, unit_vectors
from sirenppl.inference.posterior import Posterior
from sirenppl.likelihoods.mass_selection import given_distance, uniform_mergers
from tests import helpers

PRIOR = (20, 140)
# Of the central difference, in ln H0. It is well within the narrowest posterior.
STEP = 0.004
NODES = 40
STARS = "neutron stars"


def slopes_and_widths(declare, H0, mass_slopes=(None,)):
    """d ln L / d ln H0 at the truth, and the posterior's standard deviation in ln H0.

    `declare` takes the cosmology and the rate's slope. Under `GivenDistance` another mass slope is
    exactly another slope of the rate, so one model serves all `mass_slopes`.
    """
    with pm.Model() as model:
        cosmology = universe.cosmology(pm.math.exp(pm.Flat("log_H0", initval=np.log(H0))))
        declare(cosmology, pm.Flat("gamma", initval=GAMMA))
    # The nodes crowd about the truth, so that they resolve a narrow posterior and span a wide one.
    edges = 0.03 * np.sinh(np.linspace(*np.arcsinh(np.log(np.divide(PRIOR, H0)) / 0.03), NODES + 1))
    nodes = np.log(H0) + np.append((edges[1:] + edges[:-1]) / 2, [-STEP, STEP])
    posterior = Posterior(model, None, 0)
    log_likelihood = posterior.function([posterior.terms["gw"].sum()])
    for slope in mass_slopes:
        gamma = GAMMA + (0 if slope is None else slope - sp.selection.GivenDistance().mass_slope)
        (values,) = log_likelihood(np.column_stack([nodes, np.full(len(nodes), gamma)]))
        weights = softmax(values[:-2] + nodes[:-2] + np.log(np.diff(edges)))
        yield (
            (values[-1] - values[-2]) / (2 * STEP),
            np.cov(nodes[:-2], aweights=weights, ddof=0) ** 0.5,
        )


def dark(hosts, selection, observed, masses=False):
    return lambda cosmology, gamma: sp.DarkSiren(
        "gw",
        cosmology,
        hosts,
        population(gamma=gamma, masses=masses),
        selection=selection,
        observed=observed,
    )


def bright(kind, counterparts, selection, observed, masses):
    return lambda cosmology, gamma: sp.BrightSiren(
        "gw",
        cosmology,
        counterparts,
        population(kind, gamma, masses),
        selection=selection,
        observed=observed,
    )


def views_of(mock):
    return {"samples": mock.events, "maps": mock.maps(), "cones": mock.cones()}


def holds(cone, host):
    cosine = unit_vectors(cone.ra, cone.dec) @ unit_vectors(*host.direction)
    return cosine > np.cos(cap_radius(cone.area))


def black_hole_routes(world, rng):
    """Names, a declaration, and the mass slope of each name."""
    mock = world.black_holes
    events, injections, _ = mock
    hosts = world.hosts()

    def spectral(cosmology, gamma):
        sp.SpectralSiren(
            "gw", cosmology, population(gamma=gamma), selection=injections, observed=events
        )

    yield {"spectral, samples and masses, Injections": None}, spectral
    # A quarter of the events lose their directions.
    tables = {
        name: {k: v for k, v in table.items() if row % 4 or k not in ("ra", "dec")}
        for row, (name, table) in enumerate(events.items())
    }
    yield (
        {"dark, samples and masses, Injections": None},
        dark(hosts, injections, sp.Events(tables), masses=True),
    )
    counterparts = mock.counterparts(0.001, rng)
    yield (
        {"bright, samples and masses, Injections": None},
        bright("black holes", counterparts, injections, events, masses=True),
    )

    slopes = {
        "GivenDistance": None,
        "table in z and distance": given_distance(universe.table(), population()).mass_slope,
        "Injections": given_distance(injections, population()).mass_slope,
    }
    for view, observed in views_of(mock).items():
        # Samples with Injections and a mass model are fitted with their masses.
        names = {
            f"dark, {view}, {k}": v
            for k, v in slopes.items()
            if (view, k) != ("samples", "Injections")
        }
        yield names, dark(hosts, sp.selection.GivenDistance(), observed)
        if view == "cones":  # Their errors differ, so a table in distance is refused.
            continue
        yield (
            {f"dark, {view}, table in distance": None},
            dark(hosts, universe.table_in_distance(), observed),
        )


def footprint_routes(world, rng):
    mock = world.chosen_by_direction
    hosts = world.hosts(FOOTPRINT)
    maps = mock.maps()
    name = "dark in a footprint"
    yield (
        {f"{name}, samples and masses, Injections": None},
        dark(hosts, mock.injections, mock.events, masses=True),
    )
    yield (
        {f"{name}, maps, GivenDistance": None},
        dark(hosts, sp.selection.GivenDistance().within(FOOTPRINT), maps),
    )
    yield (
        {f"{name}, maps, table in distance": None},
        dark(hosts, universe.table_in_distance().within(FOOTPRINT), maps),
    )


def neutron_star_routes(world, rng):
    mock = world.neutron_stars
    hosts = mock.counterparts(0.001, rng)
    for view, observed in views_of(mock).items():
        if view == "cones":  # One in a hundred misses its host, at any distance.
            observed = {k: cone for k, cone in observed.items() if holds(cone, hosts[k])}
        counterparts = {event: hosts[event] for event in observed}
        name = f"bright neutron stars, {view}"
        yield (
            {f"{name}, table in z and distance": None},
            bright(STARS, counterparts, universe.table(STARS), observed, masses=False),
        )
        if view != "samples":
            yield (
                {f"{name}, Injections": None},
                bright(STARS, counterparts, mock.injections, observed, masses=True),
            )


FAMILIES = {
    "black_holes": black_hole_routes,
    "footprint": footprint_routes,
    "neutron_stars": neutron_star_routes,
}


def realisation(rng, H0, family):
    found = {}
    for names, declare in FAMILIES[family](universe.Universe(H0, rng), rng):
        for name, (slope, width) in zip(
            names, slopes_and_widths(declare, H0, names.values()), strict=True
        ):
            found |= {f"slope: {name}": slope, f"width: {name}": width}
    return found


def summary(result):
    """For each route and true H0: the bias in widths, its standard error, and the width."""
    rows = {}
    for label in result.data_vars:
        if (route := label.removeprefix("slope: ")) != label:
            for H0 in result["H0"].values:
                slopes = result[label].sel(H0=H0).to_series().dropna()
                width = result[f"width: {route}"].sel(H0=H0).mean().item()
                rows[route, H0] = slopes.mean() * width, slopes.sem() * width, width, len(slopes)
    return pd.DataFrame(rows, ["bias", "error", "width", "universes"]).T.unstack()


def mass_prior():
    """How far GWTC-3's distances lie from those under its population, when masses are left out."""
    events = sp.read_events(helpers.REAL_DATA / "gwtc3_spins/events.h5")
    injections = sp.read_injections(helpers.REAL_DATA / "gwtc3/injections.h5")
    masses = helpers.population()
    slope = given_distance(injections, masses).mass_slope
    table = {
        k: np.array([event[k] for event in events.values()]) for k in next(iter(events.values()))
    }
    distance = table["luminosity_distance"]
    z, per_distance = uniform_mergers(distance)
    m1, m2 = (table[name] / (1 + z) for name in ("mass_1", "mass_2"))
    density = helpers.value(masses.mass_pdf(m1.ravel(), m2.ravel())).reshape(z.shape) / (1 + z) ** 2
    weights = per_distance * (1 + z) ** GAMMA / table["prior"]
    without, full = (
        np.average(np.log(distance), 1, weights * w) for w in ((1 + z) ** slope, density)
    )
    shifts = pd.Series(without - full)
    near = shifts[np.median(distance, axis=1) < 1500]
    print(f"Mass slope {slope:.2f}; shift {shifts.mean():.2%} +- {shifts.sem():.2%}")
    print(f"The {len(near)} within 1.5 Gpc: {near.mean():.2%} +- {near.sem():.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES), help=", ".join(FAMILIES))
    parser.add_argument("--realisations", type=int, default=165)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--folder", type=Path, default=Path("results/routes"))
    parser.add_argument("--mass-prior", action="store_true", help=mass_prior.__doc__)
    given = parser.parse_args()
    if given.mass_prior:
        sys.exit(mass_prior())
    for family in given.families:
        settings = {"H0": [50, 95], "family": [family]}
        result = sp.ensemble(
            realisation,
            given.realisations,
            given.folder / family,
            settings=settings,
            workers=given.workers,
        )
        print(summary(result).to_string(float_format="{:.3f}".format))
