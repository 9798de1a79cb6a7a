"""Found injections, from the LVK's sensitivity releases or the plain layout."""

import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sirenppl.data.calls import checked_call
from sirenppl.data.columns import Array, Columns, number
from sirenppl.data.injections import Injections
from sirenppl.data.priors import distance_and_slope
from sirenppl.data.thresholds import Threshold
from sirenppl.readers import plain
from sirenppl.readers.files import PathLike, blamed_on

_CHUNK = 250_000
_USUAL_SNR = 10.0
_TIMES = ("analysis_time_s", "total_analysis_time", "analysis_time", "total_analysis_time_1ifo")
_SEMIANALYTIC_SNR = "semianalytic_observed_phase_maximized_snr_net"
_OBSERVED_SNRS = ("observed_phase_maximized_snr_net", "observed_snr_net")
_FAR = re.compile(r"far_.+|.+_far")
_NEEDED = re.compile(
    r"mass[12]_source|redshift|z|(luminosity_)?distance|dluminosity_distance_dredshift|name"
    r"|spin[12]([xyz]|_magnitude|_polar_angle)|right_ascension|declination|sampling_pdf|lnpdraw_.+"
    r"|mixture_weight|weights|i?far_.+|.+_far|.*snr_net"
)
_JOINT = "lnpdraw_mass1_source_mass2_source_redshift_"
_CARTESIAN = _JOINT + "_".join(f"spin{k}{axis}" for k in "12" for axis in "xyz")
_POLAR_PARTS = [
    f"spin{k}_{part}" for k in "12" for part in ("magnitude", "polar_angle", "azimuthal_angle")
]
_POLAR = _JOINT + "_".join(_POLAR_PARTS)
_FACTORS = ["mass1_source", "mass2_source_GIVEN_mass1_source", "z", *_POLAR_PARTS]
# O3's neutron stars: their largest mass and spin, and the mass below which no black hole was drawn.
_STAR_MASS, _STAR_SPIN, _LIGHTEST_HOLE = 2.5, 0.4, 2.0
_COSMOLOGY_TOLERANCE = 0.02


@checked_call
def read_injections(
    path: PathLike, far: float | None = None, snr: float | None = None, *, max_spin: float = 0.99
) -> Injections:
    """Read an HDF5 file of the O3, O1+O2+O3, O4 or cumulative releases, or in the plain layout.

    Parameters
    ----------
    far
        The events' threshold on the false-alarm rate, per year. A release needs it.
    snr
        The threshold for semi-analytic injections, which have no false-alarm rate; by default 10.
    max_spin
        The population's spins are isotropic and uniform up to this, as in the events' prior.
    """
    far = None if far is None else number(far, "far", "1/yr", 1e-12, 1e6)
    snr = None if snr is None else number(snr, "snr", None, 1, 1e4)
    max_spin = number(max_spin, "max_spin", None, 0.01, 1)
    with blamed_on(path), plain.open_hdf5(Path(path).expanduser()) as file:
        source = file.get("injections", file.get("events"))
        attributes = dict(file.attrs) | dict(getattr(source, "attrs", {}))
        if "total_generated" not in attributes:
            raise ValueError(
                f"the attribute 'total_generated' is missing. Present: {list(attributes)}."
            )
        options = plain.stored_injection_options(file)
        if source is not None:
            options = {"threshold": Threshold(snr, far), "max_spin": max_spin}
            parts = [_found(chunk, far, snr) for chunk in _chunks(source)]
            found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            table: Any = _in_detector_frame(_Named(found), max_spin)
        elif far is None and snr is None:
            table = file
        else:
            raise ValueError("it holds found injections alone, so far= and snr= cannot apply.")
        times = [np.asarray(attributes[k], float).item() for k in _TIMES if k in attributes]
        total = np.asarray(attributes["total_generated"], float).item()
        return Injections(table, total, times[0] / plain.YEAR_S if times else None, **options)


class _Named(dict[str, Array]):
    def __missing__(self, name: str) -> Array:
        raise ValueError(
            f"the column {name!r} is missing. Of those that matter, it has {list(self)}."
        )

    def first(self, *names: str) -> Array | None:
        return next((self[name] for name in names if name in self), None)


def _chunks(source: Any) -> Iterator[Columns]:
    is_group = isinstance(source, h5py.Group)
    present: Collection[str] = list(source) if is_group else source.dtype.names or ()
    if not (names := [name for name in present if _NEEDED.fullmatch(name)]):
        raise ValueError(f"it has no columns of injections. Present: {present}.")
    lengths = {len(source[name]) for name in names} if is_group else {len(source)}
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError(f"its columns are empty, or differ in length: {sorted(lengths)}.")
    for start in range(0, lengths.pop(), _CHUNK):
        rows = slice(start, start + _CHUNK)
        block = None if is_group else source.fields(names)[rows]
        yield {name: source[name][rows] if block is None else block[name] for name in names}


def _found(chunk: Columns, far: float | None, snr: float | None) -> Columns:
    table = _Named(chunk)
    inverse = [values for name, values in chunk.items() if name.startswith("ifar_")]
    rates = [values for name, values in chunk.items() if _FAR.fullmatch(name)]
    if inverse or rates:
        if far is None:
            raise ValueError("give far=, the events' threshold on the false-alarm rate per year.")
        if inverse:
            found = np.any([values > 1 / far for values in inverse], axis=0)
        else:
            # In O3's layout, a rate of zero may stand for a missed injection.
            lowest = 0.0 if "sampling_pdf" in chunk else -1e-300
            found = np.any([(values > lowest) & (values < far) for values in rates], axis=0)
        if "name" in chunk:
            is_early = np.isin(np.char.lower(chunk["name"].astype("S8")), (b"o1", b"o2"))
            if is_early.any():
                found |= is_early & (table["optimal_snr_net"] > (snr or _USUAL_SNR))
        if _SEMIANALYTIC_SNR in chunk:
            found |= chunk[_SEMIANALYTIC_SNR] > (snr or _USUAL_SNR)
    elif (observed := table.first(_SEMIANALYTIC_SNR, *_OBSERVED_SNRS)) is None:
        raise ValueError(f"it has no false-alarm rates and no observed SNR, only {list(chunk)}.")
    elif snr is None:
        raise ValueError("its injections have no false-alarm rate: give snr=.")
    else:
        found = observed > snr
    return {name: values[found] for name, values in chunk.items() if name != "name"}


def _in_detector_frame(found: _Named, max_spin: float) -> Columns:
    m1, m2 = (found[f"mass{k}_source"].astype(float) for k in "12")
    z = found["z" if "z" in found else "redshift"].astype(float)
    if not len(z):
        raise ValueError("no injection passes the threshold.")
    fiducial, slope = distance_and_slope(z)
    distance = found.first("luminosity_distance", "distance")
    distance = fiducial if distance is None else distance
    if "dluminosity_distance_dredshift" in found:
        slope = found["dluminosity_distance_dredshift"]
    elif np.abs(distance / fiducial - 1).max() < _COSMOLOGY_TOLERANCE:
        slope = slope * distance / fiducial
    else:
        raise ValueError("its distances are not those of its redshifts in Planck15_LAL, in Mpc.")
    density, is_allowed = _without_spins(found, (m1, m2), max_spin)
    weights = found.first("weights", "mixture_weight")
    weights = np.ones(len(z)) if weights is None else weights
    table = {"mass_1": m1 * (1 + z), "mass_2": m2 * (1 + z), "luminosity_distance": distance}
    if "right_ascension" in found and "declination" in found:
        table |= {"ra": found["right_ascension"], "dec": found["declination"]}
    keep = is_allowed & (weights != 0)
    prior = (density / ((1 + z) ** 2 * slope))[keep] / weights[keep]
    return {name: values[keep] for name, values in table.items()} | {"prior": prior}


def _without_spins(
    found: _Named, masses: tuple[Array, Array], max_spin: float
) -> tuple[Array, Array]:
    """The draw density over the population's spin density, and where the latter is not zero."""
    if "sampling_pdf" in found or _CARTESIAN in found:
        if "spin1x" not in found:
            raise ValueError("it has only aligned spins, and what its density includes is unknown.")
        density = (
            found["sampling_pdf"]
            if "sampling_pdf" in found
            else np.exp(found[_CARTESIAN].astype(float))
        )
        spins = [np.linalg.norm([found[f"spin{k}{axis}"] for axis in "xyz"], axis=0) for k in "12"]
        density = density * (spins[0] * spins[1]) ** 2
    else:
        if _POLAR in found:
            log_density = found[_POLAR].astype(float)
        else:
            for k in "12":
                found.setdefault(f"lnpdraw_spin{k}_azimuthal_angle", np.array(-math.log(math.tau)))
            log_density = sum((found[f"lnpdraw_{name}"] for name in _FACTORS), np.zeros(1))
        spins = [found[f"spin{k}_magnitude"] for k in "12"]
        density = (
            np.exp(log_density)
            / np.sin(found["spin1_polar_angle"])
            / np.sin(found["spin2_polar_angle"])
        )
    star_spins = np.concatenate(
        [spin[m < _LIGHTEST_HOLE] for spin, m in zip(spins, masses, strict=True)]
    )
    stars_are_slow = len(star_spins) >= 20 and star_spins.max() <= _STAR_SPIN * 1.001
    is_allowed = np.ones(len(density), bool)
    for spin, mass in zip(spins, masses, strict=True):
        # The population's spins must not reach beyond the injected ones.
        limit = np.where(stars_are_slow & (mass < _STAR_MASS), min(_STAR_SPIN, max_spin), max_spin)
        density, is_allowed = density * 4 * math.pi * limit, is_allowed & ~(spin > limit)
    return density, is_allowed
