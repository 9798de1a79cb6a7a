"""Writes simulated data in the layouts of the releases. It shares no code with the readers."""

import json

import h5py
import numpy as np
from astropy.cosmology import FlatLambdaCDM, Planck15
from scipy import stats
from scipy.integrate import cumulative_trapezoid

LAL, YEAR = FlatLambdaCDM(67.9, 0.3065), 31_557_600
Z = np.geomspace(1e-4, 5, 3000)
SOURCE_FRAME = "bilby.gw.prior.UniformSourceFrame(minimum=10.0, cosmology={}, unit='Mpc')"
PRIORS = {
    "euclidean": "PowerLaw(alpha=2, minimum=10, name='luminosity_distance', unit='Mpc')",
    "uniform": "Uniform(minimum=10, maximum=10000, name='luminosity_distance')",
    "log_uniform": "LogUniform(minimum=10, maximum=10000)",
    "lal": SOURCE_FRAME.format("'Planck15_LAL'"),
    "spelt_out": SOURCE_FRAME.format(
        "LambdaCDM(name=None, H0=67.9, Om0=0.3065, Ode0=0.6935, Tcmb0=0., Neff=3.04, m_nu=None, "
        "Ob0=None)"
    ),
    "planck": SOURCE_FRAME.format(
        "FlatLambdaCDM(H0=67.74 km / (Mpc s), Om0=0.3075, Tcmb0=2.7255 K, Neff=3.046, "
        "m_nu=[0.   0.   0.06] eV, Ob0=0.0486)"
    ),
    "comoving": "bilby.gw.prior.UniformComovingVolume(minimum=100.0, maximum=5000.0)",
}


def prior_density(kind, distance):
    if kind in ("euclidean", "uniform", "log_uniform"):
        return distance ** {"euclidean": 2.0, "uniform": 0.0, "log_uniform": -1.0}[kind]
    cosmology = LAL if kind in ("lal", "spelt_out") else Planck15
    d = cosmology.luminosity_distance(Z).value
    volume = cosmology.differential_comoving_volume(Z).value / np.gradient(d, Z)
    return np.exp(
        np.interp(np.log(distance), np.log(d), np.log(volume / (1 + Z * (kind != "comoving"))))
    )


def posterior(kind, count=20_000, seed=0):
    """One likelihood, sampled under a distance prior and flat in the masses."""
    rng, nodes = np.random.default_rng(seed), np.linspace(500, 7000, 5000)
    below = cumulative_trapezoid(
        stats.norm.pdf(nodes, 3000, 700) * prior_density(kind, nodes), initial=0
    )
    return {
        "mass_1": rng.normal(50, 3, count),
        "mass_2": rng.normal(30, 2, count),
        "luminosity_distance": np.interp(
            (np.arange(count) + 0.5) / count, below / below[-1], nodes
        ),
        "ra": rng.uniform(0, 6, count),
        "dec": rng.uniform(-1, 1, count),
    }


def records(table):
    return np.rec.fromarrays(list(table.values()), names=list(table))


def pesummary(path, labels):
    """`labels` maps each to its samples and its printed distance prior, or None."""
    with h5py.File(path, "w") as file:
        file["version/pesummary"] = [b"1.0"]
        for label, (table, prior) in labels.items():
            file[f"{label}/posterior_samples"] = records(table)
            if prior:
                analytic = file.create_group(f"{label}/priors/analytic")
                analytic["luminosity_distance"] = np.array([prior.encode()])
                analytic["mass_1"] = np.array([b"Constraint(minimum=1, maximum=1000)"])
                analytic["chirp_mass"] = np.array(
                    [b"bilby.gw.prior.UniformInComponentsChirpMass(minimum=9)"]
                )
                analytic["mass_ratio"] = np.array(
                    [b"bilby.gw.prior.UniformInComponentsMassRatio(minimum=0.05)"]
                )
    return path


def bilby(path, table, priors):
    declared = {
        name: {"__prior__": True, "__module__": "bilby", "__name__": kind, "kwargs": arguments}
        for name, (kind, arguments) in priors.items()
    } | {"__prior_dict__": True, "__name__": "BBHPriorDict"}
    content = {name: values.tolist() for name, values in table.items()}
    path.write_text(
        json.dumps({"posterior": {"__dataframe__": True, "content": content}, "priors": declared})
    )
    return path


def campaign(count, seed, spin_power):
    """Draws with p(a) proportional to a**spin_power and tilts that favour alignment."""
    rng, nodes = np.random.default_rng(seed), np.linspace(0, 1, 2000)
    per_z = LAL.differential_comoving_volume(nodes).value / (1 + nodes)
    below = cumulative_trapezoid(per_z, nodes, initial=0)
    z, m1 = np.interp(rng.random(count), below / below[-1], nodes), 4 * 25 ** rng.random(count)
    m2 = rng.uniform(4, m1)
    d, step = LAL.luminosity_distance(nodes).value, nodes[1]
    drawn = {"m1": m1, "m2": m2, "z": z, "d": LAL.luminosity_distance(z).value}
    drawn["slope"] = np.interp(z, nodes, np.gradient(d, step, edge_order=2))
    drawn |= {
        "p_m1": 1 / (m1 * np.log(25)),
        "p_m2": 1 / (m1 - 4),
        "p_z": np.interp(z, nodes, per_z) / below[-1],
    }
    for k in "12":
        a = 0.998 * rng.random(count) ** (1 / (spin_power + 1))
        cos = np.where(
            rng.random(count) < 0.5, rng.uniform(-1, 1, count), 2 * np.sqrt(rng.random(count)) - 1
        )
        drawn |= {
            f"a{k}": a,
            f"tilt{k}": np.arccos(cos),
            f"phi{k}": rng.uniform(0, 2 * np.pi, count),
        }
        drawn[f"p_a{k}"] = (spin_power + 1) * a**spin_power / 0.998 ** (spin_power + 1)
        drawn[f"p_tilt{k}"] = (0.25 + (1 + cos) / 4) * np.sqrt(1 - cos**2)
    return drawn | {"snr": snr(m1, m2, z, drawn["d"], drawn["a1"] * np.cos(drawn["tilt1"]))}


def snr(m1, m2, z, distance, aligned_spin):
    return (
        2500
        * ((m1 * m2) ** 0.6 / (m1 + m2) ** 0.2 * (1 + z)) ** 0.8
        * (1 + 0.3 * aligned_spin)
        / distance
    )


def write_injections(path, layout, drawn, years):
    """An SNR of 10 is a false-alarm rate of 1 per year.

    A third of the rows are semi-analytic, where a layout has such. In the cumulative layouts, half
    of those are left out, and the others weigh double.
    """
    total, rows = len(drawn["z"]), np.arange(len(drawn["z"]))
    is_early, far = (
        (rows % 3 == 0) & (layout not in ("o3", "o4")),
        np.exp(10 - drawn["snr"]).clip(1e-9),
    )
    table = {"mass1_source": drawn["m1"], "mass2_source": drawn["m2"], "redshift": drawn["z"]}
    polar = drawn["p_m1"] * drawn["p_m2"] * drawn["p_z"]
    cartesian, vectors, angles = polar, {}, {}
    for k in "12":
        a, tilt, phi = (drawn[f"{name}{k}"] for name in ("a", "tilt", "phi"))
        spin = drawn[f"p_a{k}"] * drawn[f"p_tilt{k}"] / (2 * np.pi)
        polar, cartesian = polar * spin, cartesian * spin / (a**2 * np.sin(tilt))
        parts = np.sin(tilt) * np.cos(phi), np.sin(tilt) * np.sin(phi), np.cos(tilt)
        vectors |= {f"spin{k}{axis}": a * part for axis, part in zip("xyz", parts, strict=True)}
        angles |= {
            f"spin{k}_magnitude": a,
            f"spin{k}_polar_angle": tilt,
            f"spin{k}_azimuthal_angle": phi,
        }
    keep = drawn["snr"] > 6
    with h5py.File(path, "w") as file:
        if layout in ("o3", "o1+o2+o3"):
            table |= vectors | {
                "sampling_pdf": cartesian,
                "ifar_gstlal": np.where(is_early, 0, 1 / far),
            }
            # Real injections are not found by their optimal SNR.
            table |= {"ifar_cwb": 0 * far, "optimal_snr_net": drawn["snr"] + 3 * ~is_early}
            table |= (
                {"distance": drawn["d"]}
                if layout == "o3"
                else {"name": np.where(is_early, b"o2", b"o3")}
            )
            group = file.create_group("injections")
            group.update({name: values[keep] for name, values in table.items()})
            group.attrs.update(total_generated=total, analysis_time_s=years * YEAR)
            return path
        table |= {"weights": 1.0 + is_early, "o4a_cwb-bbh_far": np.where(is_early, np.inf, far)}
        if layout == "o4":
            table |= angles | {"z": table.pop("redshift"), "luminosity_distance": drawn["d"]}
            factors = {"mass1_source": "m1", "mass2_source_GIVEN_mass1_source": "m2", "z": "z"}
            factors |= {
                f"spin{k}_{part}": f"{name}{k}"
                for k in "12"
                for part, name in (("magnitude", "a"), ("polar_angle", "tilt"))
            }
            table |= {f"lnpdraw_{name}": np.log(drawn[f"p_{key}"]) for name, key in factors.items()}
        else:
            spins, density = (angles, polar) if layout == "polar" else (vectors, cartesian)
            table |= spins | {
                "lnpdraw_" + "_".join(["mass1_source", "mass2_source", "redshift", *spins]): np.log(
                    density
                )
            }
            table["dluminosity_distance_dredshift"] = drawn["slope"]
            table["semianalytic_observed_phase_maximized_snr_net"] = drawn["snr"] * is_early
            keep &= rows % 6 != 0
        file["events"] = records(table)[keep]
        file.attrs.update(total_generated=total, total_analysis_time=years * YEAR)
    return path
