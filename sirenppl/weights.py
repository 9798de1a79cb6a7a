"""How likely a galaxy is to host a merger, beyond a column's name or an array."""

from collections.abc import Iterable, Mapping
from typing import Any

from sirenppl.luminosity import Schechter, schechter
from sirenppl.numerics.declared import Declared
from sirenppl.numerics.parameters import Parameter, parameter

__all__ = ["Luminosity", "Mixture"]


class Luminosity(Declared):
    """Luminosity to a `power`, from the apparent magnitudes in a column.

    `band` is "K", "bJ", "W1" or an `sp.Schechter`, which brings the K-correction. Galaxies beyond
    its bright and faint ends are not hosts.
    """

    def __init__(self, magnitude: str, band: str | Schechter, power: float = 1.0) -> None:
        if not 0 <= power <= 4:
            raise ValueError(f"power must be between 0 and 4, got {power}.")
        self.magnitude, self.band, self.power = magnitude, schechter(band), float(power)


class Mixture(Declared):
    """Mergers that follow several weightings, each with a share that may be sampled.

    `parts` pairs each weighting with its share of all mergers: `{"stellar_mass": a, "sfr": 1 - a}`.
    A weighting is anything that `Hosts` takes; None is equal weights. The shares are scaled to
    add up to 1.
    """

    def __init__(self, parts: Mapping[Any, Parameter] | Iterable[tuple[Any, Parameter]]) -> None:
        pairs = list(parts.items() if isinstance(parts, Mapping) else parts)
        if not pairs or any(isinstance(weight, Mixture) for weight, _ in pairs):
            raise ValueError("A Mixture needs one or more weightings that are not mixtures.")
        self.weights = [weight for weight, _ in pairs]
        shares = [parameter(share, "A Mixture's share", within=(0, 1e300)) for _, share in pairs]
        self.shares = [share / sum(shares) for share in shares]
