"""The LVK's injection releases: which rows were found, in which run, and with what density."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import h5py
import numpy as np

from sirenppl.data.columns import Array, Columns
from sirenppl.data.priors import PLANCK15_LAL, FixedCosmology, distance_and_slope
from sirenppl.data.runs import EARLY_RUNS, run_number, run_numbers, runs_at
from sirenppl.data.thresholds import Threshold
from sirenppl.readers.table_columns import require_rows

STAR_MASS = 2.5
STAR_SPIN = 0.4
"""The largest source-frame mass and spin of the neutron stars that were injected in O3."""
_LIGHTEST_HOLE = 2.0
_CHUNK = 250_000
_USUAL_SNR = 10.0
_SEMIANALYTIC_SNR = "semianalytic_observed_phase_maximized_snr_net"
_OBSERVED_SNRS = ("observed_phase_maximized_snr_net", "observed_snr_net")
_FAR = re.compile(r"far_.+|.+_far")
_FAR_OF_RUN = re.compile(r"(?:far_)?(o\d[a-c]?)_.+")
_NEEDED = re.compile(
    r"mass[12]_(source|detector)|mass[12]|redshift|z|(luminosity_)?distance"
    r"|dluminosity_distance_dredshift|name|time_geocenter|gps_time"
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
_COSMOLOGY_TOLERANCE = 0.02
# An engineering run comes just before its observing run, and is part of the same campaign.
_ENGINEERING_S = 40 * 86_400


class _Named(dict[str, Array]):
    def __missing__(self, name: str) -> Array:
        raise ValueError(
            f"the column {name!r} is missing. Of those that matter, it has {list(self)}."
        )

    def first(self, *names: str) -> Array | None:
        return next((self[name] for name in names if name in self), None)


def is_campaign(source: Any) -> bool:
    """Whether a file's group or dataset has the layout of a release, and is not a mere table."""
    return source is not None and "prior" not in _labels(source)


def read_campaign(source: Any, asked: Threshold, max_spin: float) -> tuple[Columns, Threshold]:
    """The table of the found injections, and the threshold that they were found by."""
    parts = []
    is_by_snr = False
    for chunk in _chunks(source):
        found, statistics, has_semianalytic = _found(chunk, asked)
        is_by_snr |= has_semianalytic
        if found.any():
            rows = _Named({name: values[found] for name, values in chunk.items()})
            parts.append(_in_detector_frame(rows) | {k: v[found] for k, v in statistics.items()})
    if not parts:
        raise ValueError("no injection passes the threshold.")
    if not is_by_snr and asked.snr not in (None, _USUAL_SNR):
        raise ValueError(
            "it has no semi-analytic injections, so snr= cannot apply. Leave it out; sp.cut cuts "
            "events and injections by their observed SNR."
        )
    table = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    threshold = Threshold((asked.snr or _USUAL_SNR) if is_by_snr else None, asked.far)
    return with_reference_spins(table, _spin_limits(table, max_spin)), threshold


def _labels(source: Any) -> Collection[str]:
    return list(source) if isinstance(source, h5py.Group) else source.dtype.names or ()


def _chunks(source: Any) -> Iterator[_Named]:
    is_group = isinstance(source, h5py.Group)
    if not (names := [name for name in _labels(source) if _NEEDED.fullmatch(name)]):
        raise ValueError(f"it has no columns of injections. Present: {_labels(source)}.")
    lengths = {len(source[name]) for name in names} if is_group else {len(source)}
    require_rows(max(lengths))
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError(f"its columns are empty, or differ in length: {sorted(lengths)}.")
    for start in range(0, lengths.pop(), _CHUNK):
        rows = slice(start, start + _CHUNK)
        block = None if is_group else source.fields(names)[rows]
        yield _Named({k: source[k][rows] if block is None else block[k] for k in names})


def _found(chunk: _Named, asked: Threshold) -> tuple[Array, Columns, bool]:
    """Which rows were found, their SNR, FAR and run, and whether any is judged by its SNR."""
    rates = _false_alarm_rates(chunk)
    observed = chunk.first(_SEMIANALYTIC_SNR, *_OBSERVED_SNRS)
    if rates and asked.far is None:
        raise ValueError("give far=, the events' threshold on the false-alarm rate per year.")
    if not rates and observed is None:
        raise ValueError(f"it has no false-alarm rates and no observed SNR, only {list(chunk)}.")
    if not rates and (asked.snr is None or asked.far is not None):
        raise ValueError("its injections have no false-alarm rate: give snr=, and no far=.")
    missing = np.full(len(next(iter(chunk.values()))), np.nan)
    snr = missing if observed is None else np.where(observed > 0, observed, np.nan)
    runs = _runs(chunk, rates, missing)
    is_semianalytic = ~np.isnan(snr) & (not rates or _SEMIANALYTIC_SNR in chunk)
    if "name" in chunk and (is_early := runs < 3).any():
        # This release has no noisy SNR, and its notes put the threshold on the optimal one.
        snr = np.where(is_early, chunk["optimal_snr_net"], snr)
        is_semianalytic |= is_early
    elif rates:
        runs = np.where(is_semianalytic, run_number(EARLY_RUNS), runs)
    far = np.min(list(rates.values()), axis=0) if rates else missing
    is_by_far = far < (asked.far or 0)
    found = is_by_far | (is_semianalytic & (snr > (asked.snr or _USUAL_SNR)))
    statistics = {"snr": snr, "far": np.where(is_by_far, far, np.nan), "run": runs}
    if (optimal := chunk.first("optimal_snr_net", "snr_net")) is not None:
        statistics["optimal_snr"] = np.where(optimal > 0, optimal, np.nan)
    return found, statistics, bool(is_semianalytic.any())


def _false_alarm_rates(chunk: Columns) -> Columns:
    """Per year, by search. That of a missed injection is infinite."""
    with np.errstate(divide="ignore", over="ignore"):
        rates = {k[1:]: 1 / v.astype(float) for k, v in chunk.items() if k.startswith("ifar_")}
    # In O3's layout, a rate of zero may stand for a missed injection.
    lowest = 0.0 if "sampling_pdf" in chunk and not rates else -1e-300
    rates = rates or {k: v.astype(float) for k, v in chunk.items() if _FAR.fullmatch(k)}
    return {name: np.where(values > lowest, values, np.inf) for name, values in rates.items()}


def _runs(chunk: _Named, rates: Columns, missing: Array) -> Array:
    """From each row's name, or else the search that saw it, or else its time."""
    if "name" in chunk:
        return run_numbers(chunk["name"])
    runs = missing.copy()
    if (times := chunk.first("time_geocenter", "gps_time")) is not None:
        runs = runs_at(times)
        runs = np.where(np.isnan(runs), runs_at(times, _ENGINEERING_S), runs)
    lowest = np.full(len(runs), np.inf)
    for name, values in rates.items():
        if named := _FAR_OF_RUN.fullmatch(name):
            runs[values < lowest] = run_number(named[1])
            lowest = np.minimum(lowest, values)
    return runs


def _in_detector_frame(found: _Named) -> Columns:
    """With `prior` as a density that includes the spins' magnitudes and cosines."""
    m1, m2 = (found[f"mass{k}_source"].astype(float) for k in "12")
    z = found["z" if "z" in found else "redshift"].astype(float)
    distance = found.first("luminosity_distance", "distance")
    if (slope := found.get("dluminosity_distance_dredshift")) is None or distance is None:
        distance, fiducial_slope = checked_distance(z, distance)
        slope = fiducial_slope if slope is None else slope
    elif np.abs(np.log(distance / distance_and_slope(z)[0])).max() > 1:
        raise ValueError("its distances are not those of its redshifts, in Mpc.")
    table = {"mass_1": m1 * (1 + z), "mass_2": m2 * (1 + z), "luminosity_distance": distance}
    for k in "12":
        stated = found.first(f"mass{k}_detector", f"mass{k}")
        if stated is not None and not np.allclose(stated, table[f"mass_{k}"], rtol=0.01):
            raise ValueError(f"its detector-frame masses are not 'mass{k}_source' x (1 + z).")
    if "right_ascension" in found and "declination" in found:
        table |= {"ra": found["right_ascension"], "dec": found["declination"]}
    density, spins = _density_and_spins(found)
    weights = found.first("weights", "mixture_weight")
    with np.errstate(divide="ignore"):
        prior = density / ((1 + z) ** 2 * slope * (1 if weights is None else weights))
    is_counted = np.ones(len(z), bool) if weights is None else weights != 0
    return table | spins | {"prior": prior, "redshift": z, "is_counted": is_counted}


def checked_distance(
    z: Array, distance: Array | None, cosmology: FixedCosmology = PLANCK15_LAL
) -> tuple[Array, Array]:
    """The distance in Mpc and its slope in redshift, scaled to a table's own distances if any."""
    fiducial, slope = distance_and_slope(z, cosmology)
    if distance is None:
        return fiducial, slope
    if not np.abs(distance / fiducial - 1).max() < _COSMOLOGY_TOLERANCE:
        raise ValueError(
            f"its distances are not those of its redshifts, in Mpc, at H0 = {cosmology.H0:g} and "
            f"Om0 = {cosmology.Om0:g}."
        )
    return distance, slope * distance / fiducial


def _density_and_spins(found: _Named) -> tuple[Array, Columns]:
    """The draw density in the source-frame masses, z, and the spins' magnitudes and cosines."""
    spins = {}
    if "sampling_pdf" in found or _CARTESIAN in found:
        if "spin1x" not in found:
            raise ValueError("it has only aligned spins, and what its density includes is unknown.")
        is_linear = "sampling_pdf" in found
        density = found["sampling_pdf"] if is_linear else np.exp(found[_CARTESIAN].astype(float))
        for k in "12":
            vector = np.array([found[f"spin{k}{axis}"] for axis in "xyz"], float)
            spins[f"a_{k}"] = size = np.linalg.norm(vector, axis=0)
            spins[f"cos_tilt_{k}"] = vector[2] / size
            density = density * math.tau * size**2
        return density, spins
    if _POLAR in found:
        density = np.exp(found[_POLAR].astype(float))
    else:
        for k in "12":
            found.setdefault(f"lnpdraw_spin{k}_azimuthal_angle", np.array(-math.log(math.tau)))
        density = np.exp(sum((found[f"lnpdraw_{name}"] for name in _FACTORS), np.zeros(1)))
    for k in "12":
        tilt = found[f"spin{k}_polar_angle"].astype(float)
        spins[f"a_{k}"] = found[f"spin{k}_magnitude"]
        spins[f"cos_tilt_{k}"] = np.cos(tilt)
        density = density * math.tau / np.sin(tilt)
    return density, spins


def _spin_limits(table: Columns, max_spin: float) -> list[Array]:
    """For each component. The reference must not reach beyond the spins that a run injected."""
    masses = np.array([table["mass_1"], table["mass_2"]]) / (1 + table["redshift"])
    spins = np.array([table["a_1"], table["a_2"]])
    runs = np.nan_to_num(table["run"])
    limits = np.full(spins.shape, max_spin)
    for run in np.unique(runs):
        stars = spins[(runs == run) & (masses < _LIGHTEST_HOLE)]
        if len(stars) >= 20 and stars.max() <= STAR_SPIN * 1.001:
            limits[(runs == run) & (masses < STAR_MASS)] = min(STAR_SPIN, max_spin)
    return list(limits)


def with_reference_spins(table: Columns, limits: list[Array]) -> Columns:
    """From a `prior` that includes the spins, to that of spins uniform up to `limits`."""
    keep = table.get("is_counted", np.ones(len(table["prior"]), bool))
    result = {name: table[name] for name in table if name not in ("is_counted", "redshift")}
    for k, limit in zip("12", limits, strict=True):
        spins = table[f"a_{k}"][limit == limit.max()]
        if len(spins) >= 200 and spins.max() < 0.9 * limit.max():
            raise ValueError(
                f"its spins reach only {spins.max():.2f}, so they do not cover a population with "
                f"spins up to {limit.max():g}. Give max_spin={math.floor(100 * spins.max()) / 100}."
            )
        keep = keep & ~(table[f"a_{k}"] > limit)
        result["prior"] = result["prior"] * 2 * limit
        result[f"max_spin_{k}"] = limit
    return {name: values[keep] for name, values in result.items()}
