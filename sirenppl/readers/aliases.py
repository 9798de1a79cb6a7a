"""The columns of posterior samples, under the names that each program gives them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sirenppl.data.columns import Columns, require, take_columns

_ALIASES = {
    "mass_1": ("m1", "mass1", "m1_detector_frame_msun"),
    "mass_2": ("m2", "mass2", "m2_detector_frame_msun"),
    "luminosity_distance": ("luminosity_distance_mpc", "distance", "dist"),
    "ra": ("right_ascension", "rightascension", "longitude"),
    "dec": ("declination", "latitude"),
    "chirp_mass": ("mc", "mchirp", "chirpmass"),
    "mass_ratio": ("q",),
    "logdistance": (),
    "weight": ("weights",),
    "mass_1_source": ("m1_source", "mass1_source"),
}
SAMPLE_NAMES = frozenset(name for key, others in _ALIASES.items() for name in (key, *others))


def standard_columns(table: Mapping[str, Any], present: list[str]) -> Columns:
    """Detector-frame masses and distances, and any directions and `weight`."""
    labels = {label.lower(): label for label in table}
    chosen = {
        key: table[labels[names[0]]]
        for key, others in _ALIASES.items()
        if (names := [name for name in (key, *others) if name in labels])
    }
    if {"mass_1", "mass_2"} <= chosen.keys():
        chosen = {k: v for k, v in chosen.items() if k not in ("chirp_mass", "mass_ratio")}
    found = take_columns(chosen, dict.fromkeys(_ALIASES), (), "The samples")
    if "logdistance" in found:
        found.setdefault("luminosity_distance", np.exp(found["logdistance"]))
    if (q := found.get("mass_ratio")) is not None:
        require(q > 0, q, "The mass ratio is zero or negative")
        if "chirp_mass" in found:
            found.setdefault("mass_1", found["chirp_mass"] * (1 + q) ** 0.2 / q**0.6)
        if "mass_1" in found:
            found["mass_2"] = found["mass_1"] * q
    for name in ("mass_1", "mass_2", "luminosity_distance"):
        if name not in found:
            frame = " Source-frame masses cannot be used." if name != "luminosity_distance" else ""
            raise ValueError(f"column {name!r} is missing.{frame} Present: {present}.")
        require(found[name] > 0, found[name], f"{name!r} is zero or negative")
    if np.array_equal(found["mass_1"], found.get("mass_1_source", [])):
        raise ValueError(
            "its masses equal its source-frame masses; detector-frame ones are needed."
        )
    kept = ("mass_1", "mass_2", "luminosity_distance", "ra", "dec", "weight")
    return {name: found[name] for name in kept if name in found}
