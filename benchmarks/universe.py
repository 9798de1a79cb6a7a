"""One physical universe: clustered hosts, masses and a detector, which finds mergers by SNR."""

import tempfile
from functools import cache, cached_property
from pathlib import Path

import healpy
import numpy as np

import sirenppl as sp
from sirenppl.fiducial import Fiducial

OM0 = 0.3065
DEPTH = 0.25
DENSITY = 3e-4
LIMIT = 15.5
GAMMA = 2.7
FAR_HOSTS = 100_000
# At an SNR of 8, as in O3.
SKY_AREA = 1000
# The survey of the routes by direction covers the cap above this declination.
CAP = 45
FOOTPRINT = healpy.pix2ang(32, np.arange(12 * 32**2), lonlat=True)[1] > CAP


def cosmology(H0):
    return sp.FlatLambdaCDM(H0, OM0)


def population(kind="black holes", gamma=GAMMA, masses=True):
    rate = sp.rate.PowerLaw(gamma)
    z_range = (0, 1.0 if kind == "black holes" else 0.3)
    if not masses:
        return sp.Population(rate=rate, z_range=z_range)
    if kind == "black holes":
        mass = sp.mass.PowerLawPeak(3.4, 5, 87, 4.8, 0.04, 34, 3.6)
    else:
        mass = sp.mass.PowerLaw(0, 1, 2.2, 0.2)
    return sp.Population(mass, sp.pairing.PowerLaw(1.1), rate, z_range)


@cache
def detector(kind="black holes"):
    """Black holes are seen at an eighth of O5's range, where a catalogue matters; stars at O4's."""
    if kind != "black holes":
        return sp.simulate.Detector("O4", 10, chirp_mass_error=0.001)
    from sirenppl.simulate.snr import _BUILT_IN, _KNOTS

    frequency = np.geomspace(_KNOTS[0], _KNOTS[-1], 500)
    amplitude = np.exp(np.interp(np.log(frequency), np.log(_KNOTS), np.log(_BUILT_IN["O5"])))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "noise.txt"
        np.savetxt(path, np.column_stack([frequency, 8e-24 * amplitude]))
        return sp.simulate.Detector(path, 10, sky_area=SKY_AREA)


@cache
def table(kind="black holes"):
    """The detection probability in redshift and distance, which holds for any cosmology."""
    return sp.simulate.detection_probability(population(kind), detector(kind), random_seed=0)


@cache
def table_in_distance():
    """The same against distance alone, as a user would make it: in Planck's cosmology."""
    found = table()
    z = Fiducial.of().redshift(found.distance * Fiducial.of().h)
    along = [np.interp(at, found.z, column) for at, column in zip(z, found.table.T, strict=True)]
    return sp.selection.Tabulated(None, found.distance, along)


class Universe:
    """Galaxies to z = 0.25, with mergers in proportion to their light, and uniform hosts beyond."""

    def __init__(self, H0, rng, events=200, samples=1000, density=DENSITY):
        self.truth = cosmology(H0)
        self._rng = rng
        self._options = {"events": events, "samples": samples, "injections": 40_000}
        field = sp.simulate.DensityField(cell=12, cells=64, random_seed=rng)
        self.galaxies = sp.simulate.universe(
            self.truth, (0, DEPTH), density, field=field, random_seed=rng
        )
        z = np.linspace(1e-4, 1, 4000)
        volume = np.cumsum(Fiducial.of().volume(z))
        inner = np.interp(DEPTH, z, volume)
        light = self.galaxies["luminosity"].sum() * (volume[-1] / inner - 1) / FAR_HOSTS
        far = {
            "ra": rng.uniform(0, 360, FAR_HOSTS),
            "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, FAR_HOSTS))),
            "z": np.interp(rng.uniform(inner, volume[-1], FAR_HOSTS), volume, z),
            "sigma_z": np.zeros(FAR_HOSTS),
            "luminosity": np.full(FAR_HOSTS, light),
        }
        self._hosts = {name: np.append(self.galaxies[name], more) for name, more in far.items()}

    def hosts(self, footprint=None):
        """A magnitude-limited survey, of the whole sky by default."""
        footprint = np.ones(12) if footprint is None else footprint
        seen = sp.simulate.survey(
            self.galaxies,
            magnitude_limit=LIMIT,
            footprint=footprint,
            redshift_error=0.001,
            random_seed=self._rng,
        )
        return sp.Hosts(
            seen,
            completeness=sp.completeness.MagnitudeLimit("magnitude", LIMIT, "K"),
            weight=sp.weights.Luminosity("magnitude", "K"),
            footprint=footprint,
            z_range=(0, DEPTH),
        )

    @cached_property
    def black_holes(self):
        return self._detect("black holes", self._hosts)

    @cached_property
    def neutron_stars(self):
        return self._detect("neutron stars", self._hosts)

    @cached_property
    def chosen_by_direction(self):
        """Black holes whose measured directions lie in FOOTPRINT, wherever they truly are."""
        count = self._options["events"]
        near_cap = self._hosts["dec"] > CAP - 25
        hosts = {name: values[near_cap] for name, values in self._hosts.items()}
        mock = self._detect("black holes", hosts, events=int(2.6 * count), injections=10)
        measured = mock.truth["measured_ra"], mock.truth["measured_dec"]
        rows = np.flatnonzero(FOOTPRINT[healpy.ang2pix(32, *measured, lonlat=True)])[:count]
        return sp.simulate.Catalogue(
            mock.events.select(np.array(list(mock.events))[rows].tolist()),
            sp.simulate.injections(
                self.truth,
                population(),
                self._options["injections"],
                detector=detector(),
                random_seed=self._rng,
            ).within(FOOTPRINT),
            {name: values[rows] for name, values in mock.truth.items()},
        )

    def _detect(self, kind, hosts, **changes):
        return sp.simulate.catalogue(
            self.truth,
            population(kind),
            detector=detector(kind),
            hosts=sp.Galaxies(hosts),
            weight="luminosity",
            random_seed=self._rng,
            **self._options | changes,
        )
