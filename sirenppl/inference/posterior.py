"""A PyMC model as a density on one flat, unconstrained vector."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.basic import transformed_conditional_logp
from pymc.pytensorf import rvs_in_graph
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors

from sirenppl.data.columns import Array
from sirenppl.inference.backends import on_numpy
from sirenppl.inference.backends.choice import Backend
from sirenppl.inference.backends.program import Program
from sirenppl.likelihoods.core import Siren, sirens_in
from sirenppl.likelihoods.ops.weighted_sums import NO_HOSTS, Factors
from sirenppl.likelihoods.points import PointSet
from sirenppl.numerics.evaluation import Interpreted
from sirenppl.numerics.parameters import Tensor, data

type Subsets = Mapping[PointSet, Array]

_PRIOR_DRAWS = 100


class Posterior:
    """Evaluates a model's tensors at positions, which are rows of unconstrained values."""

    def __init__(
        self,
        model: pm.Model,
        initvals: Mapping[str, Any] | None,
        seed: int,
        backend: Backend = "numba",
        leave_out: Collection[str] = (),
    ) -> None:
        if not model.free_RVs:
            raise ValueError("The model has no free variables to sample.")
        if model.discrete_value_vars:
            raise ValueError(f"{model.discrete_value_vars} are discrete: use pm.sample.")
        self.model, self.sirens, self.backend = model, sirens_in(model), backend
        for siren in self.sirens:
            siren.refuse_taken_names(model)
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            point = make_initial_point_fn(model=model, overrides=initvals)(seed)
        starts = [point[value.name] for value in model.value_vars]
        self.start = np.concatenate([np.ravel(start) for start in starts]).astype(float)
        self._shapes = [np.shape(start) for start in starts]
        edges = np.cumsum([0, *map(np.size, starts)]).tolist()
        names = [model.values_to_rvs[value].name for value in model.value_vars]
        self.places = dict(zip(names, map(slice, edges, edges[1:]), strict=True))
        self.terms = {siren.name: siren.terms(model) for siren in self.sirens}
        self.counted = {siren.name: ~np.isin(siren.events, [*leave_out]) for siren in self.sirens}
        if unknown := set(leave_out).difference(*(siren.events for siren in self.sirens)):
            raise ValueError(f"Only the sirens' events can be left out, not {sorted(unknown)}.")
        self.point_sets = [
            points for siren in self.sirens if siren.sums for points in siren.sums.point_sets
        ]
        self._factors_at: Interpreted | None = None
        self._density: Interpreted | None = None
        self._point = point

    @cached_property
    def prior_rows(self) -> Array | None:
        """Positions drawn from the prior, unless it is improper."""
        model, values = self.model, []
        for value in model.value_vars:
            rv = model.values_to_rvs[value]
            transform = model.rvs_to_transforms[rv]
            values.append((transform.forward(rv, *rv.owner.inputs) if transform else rv).ravel())
        try:
            return pm.draw(pt.concatenate(values), _PRIOR_DRAWS, 0, mode="FAST_COMPILE")
        except NotImplementedError:
            return None

    @cached_property
    def cosmological(self) -> dict[Siren, set[str]]:
        """The names of the free variables that each siren's distances depend on."""
        distances = {siren: siren.cosmology.parameters for siren in self.sirens}
        return {k: {rv.name for rv in rvs_in_graph(self.own(v))} for k, v in distances.items()}

    def require_start(self) -> None:
        """If an event has no weight at the start, move it to the best draw from the prior.

        Raises an error that names the events, if they have none at any of those either.
        """
        for siren in self.sirens:
            if problem := siren.starting_problem(self.model, self._point):
                rows = self.prior_rows
                if rows is None or (values := self.density(rows)).max() == -np.inf:
                    raise ValueError(problem)
                self.start = rows[values.argmax()]
                return

    def log_density(self, position: Tensor, power: Tensor, floor: Tensor) -> Tensor:
        """The model's log-probability, with the siren likelihoods raised to `power`.

        `floor` is added to each event's sum. `model.logp` would copy the likelihoods' tables once
        for the terms and once for the walls, and the copies would be compiled and run twice.
        """
        shared = self._siren_density(power)
        if sums := [self.sums(siren.sums.samples) for siren in self.sirens if siren.sums]:
            shared = graph_replace(shared, {events: events + floor for events in sums})
        (shared,) = self.model.replace_rvs_by_values([shared])
        return self._of_position([shared + self._other_density], position)[0]

    def density(self, rows: Array) -> Array:
        """The log-probability at each position, and -inf where it is undefined."""
        self._density = self._density or self.function([], with_density=True)
        return self._density(rows)[0]

    def function(self, tensors: Sequence[Tensor], with_density: bool = False) -> Interpreted:
        """A function from positions to each tensor's values, with one row per position.

        `with_density` puts the log-probability first, and runs on the back end.
        """
        position = pt.vector(dtype="float64", shape=self.start.shape)
        if with_density:
            density, *graphs = self.model.replace_rvs_by_values([self._siren_density(), *tensors])
            density += self._other_density
            graphs = [pt.where(density < np.inf, density, -np.inf), *graphs]
            graphs = self._of_position(graphs, position)
        elif tensors:
            graphs = self.at_position(tensors, position)
        else:
            return lambda rows: []
        program = Program(position, graphs)
        if with_density and self.backend == "jax":
            from sirenppl.inference.backends import on_jax  # JAX is optional.

            return on_jax.batched(program)
        return on_numpy.batched(program)

    def at_rows(self, tensors: Sequence[Tensor], rows: Array) -> list[Array]:
        """The values of a siren's tensors, with one row per position."""
        return self.function(self.own(tensors))(rows)

    def at_position(self, tensors: Sequence[Tensor], position: Tensor) -> list[Tensor]:
        """Tensors of the model's random variables, as graphs of `position`."""
        return self._of_position(self.model.replace_rvs_by_values(tensors), position)

    def pointwise(self) -> dict[str, Tensor]:
        """The log-likelihood of each observed variable, sirens or not."""
        values = self.model.rvs_to_values
        others = [rv for rv in self.model.observed_RVs if rv.name not in self.terms]
        return self.terms | {rv.name: pm.logp(rv, values[rv]) for rv in others}

    def sums(self, points: PointSet) -> Tensor:
        return points.sums_in([*self.terms.values(), *self.model.potentials])

    @contextmanager
    def swapped_in(self, subsets: Subsets) -> Iterator[None]:
        """Let the model see subsets of its points for a while."""
        shared = {points: self.sums(points).owner.inputs[0] for points in subsets}
        try:
            for points, subset in subsets.items():
                padded = points.padded(subset) if self.backend == "jax" else subset
                shared[points].set_value(padded, borrow=True)
            yield
        finally:
            for points in subsets:
                shared[points].set_value(points.points, borrow=True)

    def factors(self, positions: Array) -> dict[PointSet, Factors]:
        """The tables that weigh each set of points, with one row per position."""
        if self._factors_at is None:
            tables = [t for points in self.point_sets for t in self.sums(points).owner.inputs[2:]]
            self._factors_at = self.function(tables)
        values = iter(self._factors_at(positions))
        return {
            points: Factors(self._hosts(points), *(next(values) for _ in Factors._fields[1:]))
            for points in self.point_sets
        }

    def exact_sums(self, factors: Mapping[PointSet, Factors]) -> dict[PointSet, Array]:
        """The (draw, segment) sums that make up ln L, with 0 for an event that is left out."""
        found = {}
        for siren in self.sirens:
            if sums := siren.sums:
                for points, counted in (
                    (sums.samples, self.counted[siren.name]),
                    (sums.injections, 1),
                ):
                    found[points] = factors[points].sums(points.points, points.segments) * counted
        return found

    @property
    def full_data(self) -> Subsets:
        return {points: points.points for points in self.point_sets}

    def own(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """A siren's tensors in terms of this model's variables, which `pm.do` may have replaced."""
        named = self.model.named_vars
        stale = {v: named[v.name] for v in ancestors(tensors) if named.get(v.name, v) is not v}
        stale = {old: new.astype(old.dtype) for old, new in stale.items()}
        return graph_replace(list(tensors), stale, strict=False) if stale else list(tensors)

    def _siren_density(self, power: Any = 1.0) -> Tensor:
        """With the potentials, as a function of the random variables."""
        parts = list(self.model.potentials)
        for name, terms in self.terms.items():
            parts.append(power * pt.where(data(self.counted[name], "counted"), terms, 0.0).sum())
        return sum(map(pt.sum, parts), pt.constant(0.0))

    @cached_property
    def _other_density(self) -> Tensor:
        """`model.logp` of these variables would first rewrite the sirens' graphs too."""
        model = self.model
        rvs = [rv for rv in model.basic_RVs if rv.name not in self.terms]
        parts = transformed_conditional_logp(
            rvs,
            rvs_to_values={rv: model.rvs_to_values[rv] for rv in rvs},
            rvs_to_transforms={rv: model.rvs_to_transforms[rv] for rv in rvs},
        )
        return sum(map(pt.sum, parts))

    def _hosts(self, points: PointSet) -> Array:
        hosts = self.sums(points).owner.inputs[1]
        return hosts.get_value(borrow=True) if hasattr(hosts, "get_value") else NO_HOSTS

    def _of_position(self, graphs: list[Tensor], position: Tensor) -> list[Tensor]:
        layout = zip(self.model.value_vars, self.places.values(), self._shapes, strict=True)
        pieces = {}
        for value, place, shape in layout:
            piece = position[place].reshape(shape) if shape else position[place.start]
            pieces[value] = piece.astype(value.dtype)
        return graph_replace(graphs, pieces, strict=False)
