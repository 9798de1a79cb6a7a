"""From another program's columns and densities to ours: its frame, its units and its Jacobian."""

import math
from collections.abc import Sequence

import numpy as np

from sirenppl.data.columns import Columns, number, require
from sirenppl.data.priors import named_cosmology
from sirenppl.data.spins import COMPONENT_SPINS, MAX_SPIN, SPINS, effective_spin_density
from sirenppl.readers import campaigns
from sirenppl.readers.peer_layouts import Peer
from sirenppl.readers.roles import require_agreement

_COORDINATES = (
    ("mass_1", "mass_1_source"),
    ("mass_2", "mass_2_source", "mass_ratio"),
    ("luminosity_distance", "redshift"),
)
_EXTRAS = [
    {*spins, *sky} for spins in ((), COMPONENT_SPINS, ("chi_eff",)) for sky in ((), ("ra", "dec"))
]
_PLAUSIBLE_MPC = (12.0, 100_000.0)


def renamed(columns: Columns, peer: Peer) -> Columns:
    """Under our names, with distances in Mpc. `prior` is still the peer's."""
    found = {peer.names[name]: values for name, values in columns.items()}
    lengths = {k: v.shape for k, v in columns.items() if peer.names[k] not in ("total", "years")}
    if len(set(lengths.values())) > 1 or any(len(shape) != 1 for shape in lengths.values()):
        raise ValueError(f"the columns must be one-dimensional and of one length: {lengths}.")
    if "luminosity_distance" in found:
        found["luminosity_distance"] = found["luminosity_distance"] * peer.distance_mpc
        median = np.median(found["luminosity_distance"])
        if median < _PLAUSIBLE_MPC[0] or median > _PLAUSIBLE_MPC[1]:
            unit = "Mpc" if peer.distance_mpc == 1 else "Gpc"
            raise ValueError(
                f"its distances are about {median / peer.distance_mpc:.3g}, but {peer.name}'s are "
                f"in {unit}."
            )
    if "log_prior" in found:
        found.setdefault("prior", np.exp(found["log_prior"]))
    if "ra" not in found and {"longitude", "colatitude"} <= found.keys():
        found |= {"ra": found["longitude"], "dec": math.pi / 2 - found["colatitude"]}
    return found


def coordinates_of(
    found: Columns, peer: Peer, given: Sequence[str] | None, is_injections: bool
) -> list[str]:
    """What the prior is a density in, under our names."""
    theirs = {ours: name for name, ours in peer.names.items()}
    if given is not None and peer.density_in and set(given) != set(peer.density_in):
        raise ValueError(f"{peer.name}'s densities are always in {peer.density_in}.")
    if peer.density_in:
        return [peer.names[name] for name in peer.density_in]
    present = [[name for name in names if name in found] for names in _COORDINATES]
    listed = [theirs[name] for name in found if name in theirs and name != "prior"]
    if not all(present):
        raise ValueError(f"it needs two masses and a distance or redshift, but has only {listed}.")
    if given is None:
        spins = [name for name in COMPONENT_SPINS if name in found]
        # Uniform spins change an event's prior only by a constant. icarogw's draw density
        # includes the spins only if its model did.
        in_doubt = "chi_eff" in found or (is_injections and spins and peer.name == "icarogw")
        in_doubt = in_doubt or (peer.name == "gwpopulation" and "chi_1" in found)
        if in_doubt or max(map(len, present)) > 1:
            raise ValueError(
                f"its prior may be a density in several sets of the columns {listed}. Give "
                "density_in=, the parameters of the model that it was prepared for."
            )
        return [names[0] for names in present] + spins * is_injections
    if absent := [name for name in given if peer.names.get(name) not in found]:
        raise ValueError(f"density_in names {absent}, but the columns are {listed}.")
    chosen = [peer.names[name] for name in given]
    extras = set(chosen).difference(*_COORDINATES)
    if any(len(set(names) & set(chosen)) != 1 for names in _COORDINATES) or extras not in _EXTRAS:
        raise ValueError(
            "density_in must be a primary mass, a secondary mass or the ratio, and the distance or "
            "redshift; then the four component spins or chi_eff alone, and the direction, if any. "
            f"Got {list(given)}."
        )
    return chosen


def converted(found: Columns, coordinates: list[str], peer: Peer, cosmology: str | None) -> Columns:
    """Our table. A density in the component spins still includes them."""
    distance = found.get("luminosity_distance")
    z = found.get("redshift")
    prior = found["prior"]
    if "redshift" in coordinates:
        require(found["redshift"] > 0, found["redshift"], "'redshift' is not positive")
        fixed = named_cosmology(cosmology or "Planck15_LAL")
        distance, slope = campaigns.checked_distance(found["redshift"], distance, fixed)
        prior = prior / slope
    elif cosmology is not None:
        raise ValueError("its density is in distance, so cosmology= cannot apply.")
    elif distance is None:
        raise ValueError(f"it has no distances. {peer.name}'s names: {list(peer.names)}.")
    else:
        prior = prior / peer.distance_mpc
    table = _detector_masses(found, peer) | {"luminosity_distance": distance}
    for name in coordinates:
        if name.endswith("_source"):
            if z is None:
                raise ValueError("it has source-frame masses, but no redshifts.")
            prior = prior / (1 + z)
    if "mass_ratio" in coordinates:
        prior = prior / table["mass_1"]
    if "ra" in coordinates:
        prior = prior * 4 * math.pi
    if "chi_eff" in coordinates:
        # gwpopulation_pipe projects isotropic spins that are uniform up to 1.
        prior = prior / effective_spin_density(found["chi_eff"], table["mass_2"] / table["mass_1"])
    table |= {name: found[name] for name in (*SPINS, "ra", "dec") if name in found}
    return table | _statistics(found) | {"prior": prior}


def _detector_masses(found: Columns, peer: Peer) -> Columns:
    """By every column that gives them, which must agree."""
    masses: Columns = {}
    for name in ("mass_1", "mass_2"):
        accounts = {"the detector-frame mass": found[name]} if name in found else {}
        if f"{name}_source" in found and "redshift" in found:
            redshifted = found[f"{name}_source"] * (1 + found["redshift"])
            accounts["the source-frame mass x (1 + z)"] = redshifted
        if name == "mass_2" and "mass_ratio" in found:
            accounts["the ratio x the primary mass"] = found["mass_ratio"] * masses["mass_1"]
        if not accounts:
            raise ValueError(f"nothing gives {name!r}. {peer.name}'s names: {list(peer.names)}.")
        first, *others = accounts.items()
        for other in others:
            require_agreement({}, dict([first, other]), rtol=0.01)
        masses[name] = first[1]
    return masses


def _statistics(found: Columns) -> Columns:
    """gwcosmo marks a missing SNR or inverse false-alarm rate with -1."""
    known: Columns = {
        k: np.where(found[k] > 0, found[k], np.nan) for k in ("snr", "run") if k in found
    }
    if "ifar" in found:
        is_semianalytic = (found["ifar"] <= 0) & (found.get("snr", np.zeros(1)) > 0)
        with np.errstate(divide="ignore"):
            known["far"] = np.where(is_semianalytic, np.nan, 1 / np.abs(found["ifar"].clip(0)))
    return known


def without_spin_density(table: Columns, found: Columns, max_spin: float | None) -> Columns:
    """Injections whose `prior` includes the component spins, brought to the reference.

    A prepared table does not say which run a row is of. So neutron stars take the limit that every
    run's injections cover.
    """
    limit = MAX_SPIN if max_spin is None else number(max_spin, "max_spin", None, 0.01, 1)
    z = found.get("redshift")
    if z is None:
        nodes = np.geomspace(1e-5, 100, 2000)
        z = np.interp(
            table["luminosity_distance"], campaigns.checked_distance(nodes, None)[0], nodes
        )
    limits = [
        np.where(
            table[name] / (1 + z) < campaigns.STAR_MASS, min(campaigns.STAR_SPIN, limit), limit
        )
        for name in ("mass_1", "mass_2")
    ]
    return campaigns.with_reference_spins(table, limits)
