"""The density of hosts as a sum of fixed layers, each with a coefficient that may be sampled."""

from typing import Literal, NamedTuple

import numpy as np
import pytensor.tensor as pt

from sirenppl.cosmology import DistanceLadder
from sirenppl.data.calls import list_names
from sirenppl.data.columns import Array
from sirenppl.data.sky import Tiles
from sirenppl.hosts.cells import even_rule, spread_onto
from sirenppl.hosts.hosts import Hosts
from sirenppl.numerics.parameters import Tensor, fixed_value

_VOLUME_STEP = 0.02


class Layer(NamedTuple):
    """Catalogued galaxies, the hosts that the catalogue's shape misses, or uniform hosts."""

    kind: Literal["catalogue", "missing", "uniform"]
    weighting: int
    coefficient: Tensor
    """For a catalogue, it applies to the galaxies' shares of the whole catalogue's weight."""

    @property
    def is_catalogue(self) -> bool:
        return self.kind == "catalogue"

    def absent(self, hosts: Hosts | None, z: Array) -> Array:
        """The (limit, z) density of a layer that is no catalogue, relative to uniform hosts."""
        if hosts is None:
            return np.ones((1, len(z)))
        shape = hosts.shapes(z)[self.weighting]
        return 1 - shape if self.kind == "missing" else np.ones_like(shape)


def layers_of(hosts: Hosts | None, ladder: DistanceLadder) -> list[Layer]:
    """hosts = f (catalogue / n + 1 - shape) + 1 - f, for each weighting."""
    if hosts is None:
        return [Layer("uniform", 0, pt.constant(1.0))]
    if hosts.is_complete:
        return [Layer("catalogue", k, share) for k, share in enumerate(hosts.shares)]
    z, sizes = even_rule(hosts.edges(_VOLUME_STEP))
    volumes = pt.exp(ladder.log_volumes) / ladder.z**2
    layers = []
    for k, shape in enumerate(whole_sky_areas(hosts) @ hosts.shapes(z)):
        # The volume, weighted by the completeness, over which the catalogue's weight is spread.
        volume = volumes @ spread_onto(ladder.z, z, sizes * shape * z**2)
        layers.append(Layer("catalogue", k, hosts.fraction * hosts.shares[k] * volume))
    shares = hosts.shares if hosts.model.band else [1.0]
    layers += [Layer("missing", k, hosts.fraction * share) for k, share in enumerate(shares)]
    if fixed_value(hosts.fraction) != 1:
        layers.append(Layer("uniform", 0, 1 - hosts.fraction))
    return layers


def whole_sky_areas(hosts: Hosts | None) -> Array:
    """The steradians at each of the survey's limits."""
    if hosts is None:
        return Tiles.whole_sky().areas
    return hosts.survey.areas(Tiles.whole_sky()).toarray()[0]


def refuse_barren(events: list[str], hosts: Hosts | None) -> None:
    """Refuse events without a galaxy in their directions, if no host is missing there."""
    holds_all = hosts and (
        hosts.is_complete or (hosts.is_constant and fixed_value(hosts.fraction) == 1)
    )
    if events and holds_all:
        raise ValueError(
            f"No host is possible for {list_names(events)}: the catalogue is declared "
            "complete, but has no galaxy with weight in those directions. Declare its "
            "completeness or its footprint."
        )
