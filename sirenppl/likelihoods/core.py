"""What every siren likelihood shares: one observed variable with a term for each event."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import list_names, require_type, warn
from sirenppl.data.columns import BINARY_UNITS, Array, Columns
from sirenppl.data.digests import digest
from sirenppl.data.duplicates import refuse_duplicates
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.data.thresholds import require_same_threshold
from sirenppl.likelihoods.coverage import refuse_unreached
from sirenppl.likelihoods.fixed_scales import fixed_masses
from sirenppl.likelihoods.sampled import SampledSums
from sirenppl.likelihoods.sightlines.sums import SightlineSums
from sirenppl.likelihoods.smoothing import euclidean_weights
from sirenppl.numerics.evaluation import interpret
from sirenppl.numerics.parameters import Tensor, active_model
from sirenppl.population import Population
from sirenppl.selection import Ignored, Selection

_MASS_CURVE_NODES = 160
_RATE_CURVE_NODES = 64
_COSMIC_Z = np.linspace(0, 3, 61)


class RedshiftEdge(NamedTuple):
    name: str
    z: float
    is_far: bool


class Siren:
    """The likelihood `sum_i (ln Z_i - ln beta)`, with the rate's scale marginalised.

    Attributes
    ----------
    variable
        The observed variable, along the dimension `<name>_event`.
    curves
        The names of the model's variables that hold curves for plots.
    sums, sightlines
        The sums behind the terms: over samples and injections, or along lines of sight.
    summaries
        What a result's diagnostics record, by label: arrays as they are, and tensors as their
        mean over the posterior. A vector runs over the events.
    has_modes
        Whether galaxies can give the likelihood many narrow modes.
    """

    sums: SampledSums | None = None
    sightlines: SightlineSums | None = None
    has_modes = False

    def __init__(
        self,
        name: str,
        cosmology: Cosmology,
        population: Population,
        selection: Selection | Injections,
        observed: Mapping[str, Any],
    ) -> None:
        model = active_model(type(self).__name__)
        for label, value, kind in (
            ("name", name, str),
            ("cosmology", cosmology, Cosmology),
            ("population", population, Population),
        ):
            require_type(label, value, kind)
        self.name, self.events, self.population = model.name_for(name), list(observed), population
        self.cosmology, self.selection, self.observed = cosmology, selection, observed
        self.curves: list[str] = []
        self.summaries: dict[str, Any] = {}
        self._label = name
        refuse_duplicates({siren.name: siren.observed for siren in (*sirens_in(model), self)})
        self.refuse_taken_names(model)
        if isinstance(selection, Injections):
            if isinstance(observed, Events):
                require_same_threshold(observed, selection)
            refuse_unreached(self.measured_distances, self.events, selection)

    @cached_property
    def measured_distances(self) -> Array:
        """Each event's distance and its error in Mpc, as rows."""
        return np.array([_measured_distance(event) for event in self.observed.values()])

    @property
    def rate_name(self) -> str:
        """The name under which a result holds the merger rate at z = 0."""
        return f"{self.name}_local_rate"

    def refuse_taken_names(self, model: pm.Model) -> None:
        """A result must not put a variable of its own in the place of one of the model's."""
        if self.rate_name in model.root.named_vars:
            raise ValueError(
                f"The name {self.rate_name!r} is kept for the merger rate of the likelihood "
                f"{self.name!r}. Call your variable something else."
            )

    def redshift_edges(self) -> list[RedshiftEdge]:
        """The fixed redshifts at which the mergers begin or end."""
        low, high = self.population.z_range
        edges = [RedshiftEdge("the end of z_range", high, is_far=True)]
        return edges + [RedshiftEdge("the start of z_range", low, is_far=False)] * (low > 0)

    def summaries_given(self, depth: float) -> dict[str, Any]:
        """Further diagnostics, which need the redshift that holds 95% of the fitted detections."""
        return {}

    def _observe(self, log_evidence: Tensor, log_selection: Any, is_valid: Tensor) -> None:
        terms = log_evidence - log_selection
        terms = pt.where(is_valid & (terms < np.inf), terms, -np.inf)
        active_model(self.name).add_coord(f"{self.name}_event", self.events)
        self.variable = pm.CustomDist(
            self._label,
            terms,
            dist=_placeholder,
            logp=lambda value, terms: terms + pt.zeros_like(value),
            observed=np.zeros(len(self.events)),
            dims=f"{self.name}_event",
        )
        if all(
            other.cosmology is not self.cosmology for other in sirens_in(active_model(self.name))
        ):
            self._add_curve("expansion_rate", "cosmic_z", _COSMIC_Z, self.cosmology.H(_COSMIC_Z))
            if not self.cosmology.is_lambda:
                self._add_curve(
                    "equation_of_state", "cosmic_z", _COSMIC_Z, self.cosmology.w(_COSMIC_Z)
                )
        # The op survives model transformations such as `pm.do`; the variable does not.
        self.variable.owner.op.siren = self

    def _observe_samples(self, sums: SampledSums) -> None:
        self.sums = sums
        self._observe(sums.log_evidence, sums.log_selection, sums.is_valid)
        pm.Potential(f"{self._label}_wall", sums.wall())
        self.summaries["fixed_masses"] = ", ".join(fixed_masses(self.population, self.cosmology))
        masses = np.geomspace(*sums.mass_range, _MASS_CURVE_NODES)
        spectrum = self.population.required_mass().pdf(masses)
        self._add_curve("mass_spectrum", "mass", masses, spectrum)
        z_max = min(sums.coverage.z_max, self.population.z_range[1])
        z = np.linspace(0, z_max, _RATE_CURVE_NODES)
        self._add_curve("rate_evolution", "z", z, self.population.rate(z))
        self._warn_of_starting_problem()

    def _add_curve(self, quantity: str, axis: str, nodes: Array, values: Tensor) -> None:
        active_model(self.name).add_coord(f"{self.name}_{axis}", nodes)
        curve = pm.Deterministic(f"{self._label}_{quantity}", values, dims=f"{self.name}_{axis}")
        self.curves.append(curve.name)

    def inputs(self) -> dict[str, Any]:
        """What a result records of the data and the assumptions: text, or text for each event."""
        selection, sources = self.selection, getattr(self.observed, "sources", {})
        found = {
            "hash": [digest(self._data_of(event)) for event in self.events],
            "measure": self._measure() + (", selection ignored" * isinstance(selection, Ignored)),
            "cosmology": repr(self.cosmology),
            "population": repr(self.population),
            "selection": repr(selection),
            "selection_hash": self._selection_digest(),
        }
        priors = [sources[event].prior if event in sources else "given" for event in self.events]
        return found | ({"sampling_prior": priors} if sources else {})

    def _data_of(self, event: str) -> Any:
        data = self.observed[event]
        return _used_columns(data) if isinstance(data, dict) else data

    def _selection_digest(self) -> str:
        """Terms are comparable only under selections for which this is equal."""
        found = self.selection
        return found.digest() if isinstance(found, Selection) else self.injections_digest

    @cached_property
    def injections_digest(self) -> str:
        """A hash of what the likelihood uses of its injections, if it has any."""
        if not isinstance(found := self.selection, Injections):
            return ""
        used = {name: getattr(found, name) for name in ("total", "years", "has_secondary")}
        footprint = {"footprint": found.footprint} if found.footprint else {}
        return digest(used | footprint | {"table": _used_columns(found.table)})

    def _measure(self) -> str:
        """What the terms are densities of."""
        if self.sums:
            return "masses and localisation"
        return "localisation" + " and SNR" * bool(getattr(self.selection, "threshold", 0))

    def terms(self, model: pm.Model) -> Tensor:
        """The pointwise log-likelihood as a function of the model's random variables."""
        return pm.logp(model[self.name], np.zeros(len(self.events)))

    def starting_problem(self, model: pm.Model, point: dict[str, Array]) -> str | None:
        """Why the likelihood is zero at `point`, if it is."""
        outputs = model.replace_rvs_by_values([self.terms(model)])
        terms = interpret(model.value_vars, outputs)(*(point[v.name] for v in model.value_vars))[0]
        lost = [name for name, term in zip(self.events, terms, strict=True) if term == -np.inf]
        if not lost:
            return None
        return (
            f"{self.name!r}: no weight at the starting point for {list_names(lost)}. "
            "The population is zero where their data lie, or negative or undefined somewhere: "
            "check the mass range, z_range and the units, or start elsewhere with `initval=`."
        )

    def _warn_of_starting_problem(self) -> None:
        """`pm.sample` would fail without naming the event. `sp.sample` looks for another start."""
        model = active_model(self.name).root
        with pytensor.config.change_flags(mode="FAST_COMPILE"), np.errstate(all="ignore"):
            point = model.initial_point(random_seed=0)
        if problem := self.starting_problem(model, point):
            warn(f"{problem} sp.sample tries other starts by itself.")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {len(self.events)} events>"


def sirens_in(model: pm.Model) -> list[Siren]:
    """The siren likelihoods of a model."""
    return [rv.owner.op.siren for rv in model.root.observed_RVs if hasattr(rv.owner.op, "siren")]


def same_selection(first: tuple[str, str], second: tuple[str, str]) -> bool:
    """Whether two recorded (text, hash) are of one selection."""
    # Results of format 1 hold an analytic selection as text alone.
    part = 0 if digest(None) in (first[1], second[1]) else 1
    return first[part] == second[part]


def _used_columns(table: Columns) -> Columns:
    return {name: table[name] for name in BINARY_UNITS if name in table}


def _measured_distance(event: Any) -> tuple[float, float]:
    if not isinstance(event, dict):
        return event.measured_distance()
    distance = event["luminosity_distance"]
    weights = euclidean_weights(event)
    return np.average(distance, weights=weights), np.cov(distance, aweights=weights, ddof=0) ** 0.5


def _placeholder(terms: Tensor, size: Tensor) -> Tensor:
    return pm.Normal.dist(np.nan, size=size)
