"""The stages of a NUTS fit: find the posterior, learn its shape, compress, sample, check."""

import math
from dataclasses import dataclass, field

import arviz as az
import numpy as np

from sirenppl.data.columns import Array
from sirenppl.inference import compression
from sirenppl.inference.backends.choice import Settings
from sirenppl.inference.monte_carlo import compression_error
from sirenppl.inference.nuts import Chains, Nuts
from sirenppl.inference.posterior import Posterior
from sirenppl.inference.progress import Phases

MAX_COMPRESSION_ERROR = 0.1
"""The largest standard deviation of the error in ln L that a fit may have."""
_FEWEST_POINTS_TO_COMPRESS = 12_000
# The search sees the likelihood as if it had at most this many events. A sharper one would fit
# the noise of the thinned data, and a broad start makes the first compression valid widely.
_SEARCH_EVENTS = 100
# Small data can afford more draws, which cover the tails better, and a smaller error.
_MOST_POINTS_OF_SMALL_DATA = 500_000
_SMALL_DATA, _LARGE_DATA = (512, 0.02), (256, 0.04)
_STRETCH, _STRETCH_EVERY = 1.5, 4
# The first chains only have to get about, so they take long steps.
_SEARCH = Settings(chains=2, tune=100, draws=128, maxdepth=5, target_accept=0.65)
_PILOTS = Settings(2, 60, 100, maxdepth=6, target_accept=0.65), Settings(4, 60, 250, maxdepth=6)
_PILOT_ERROR = 0.15
_PILOT_TOLERANCE = 1.0
_PILOT_ATTEMPTS = 3
_WANTED_EFFICIENCY = 0.16
MAX_THIN = 5


@dataclass
class Fit:
    """A fit in progress. `chains` are the latest draws, and `subsets` the points in use."""

    posterior: Posterior
    phases: Phases
    rng: np.random.Generator
    compress: bool
    chains: Chains = field(init=False)

    def __post_init__(self) -> None:
        self.posterior.require_start()
        self.subsets = dict(self.posterior.full_data)
        size = sum(map(len, self.subsets.values()))
        self.compress &= size > _FEWEST_POINTS_TO_COMPRESS
        is_small = size <= _MOST_POINTS_OF_SMALL_DATA
        self._training_draws, self._final_error = _SMALL_DATA if is_small else _LARGE_DATA
        with self.phases("compile"):
            self._nuts = Nuts(self.posterior, self.rng)

    def explore(self, wanted: Settings) -> None:
        """Find the posterior and learn its shape, on subsets that hold where the chains went."""
        # A second pilot cannot repay itself in main chains that are shorter.
        is_brief = wanted.chains * wanted.draws < _PILOTS[1].chains * _PILOTS[1].draws
        self._search()
        training, error = self.chains.rows, _PILOT_ERROR
        for _ in range(_PILOT_ATTEMPTS):
            self.recompress(training, error)
            origin = self.chains
            for settings in _PILOTS[:1] if is_brief else _PILOTS:
                self._run("pilot", settings)
                self._require_whole()
                self.chains = self.chains.without_stragglers()
            if self._error_at(spread(self.chains.rows, 24)) < _PILOT_TOLERANCE:
                break
            # The chains found a flaw in the subsets. Mend it, and start again from before.
            training = np.concatenate([spread(self.chains.rows, len(training) // 4), training])
            rejected, self.chains, error = self.chains, origin, error / 2
        else:
            self.chains = rejected
        self.recompress(self.chains.rows, self._final_error)

    def recompress(self, positions: Array, error: float) -> None:
        if self.compress:
            with self.phases("compress") as phase:
                rows, centre = spread(positions, self._training_draws), positions.mean(axis=0)
                # Some draws move outwards, to stand for the tails that a longer chain will reach.
                rows[::_STRETCH_EVERY] += (_STRETCH - 1) * (rows[::_STRETCH_EVERY] - centre)
                factors = self.posterior.factors(rows)
                self.subsets = compression.compress(factors, error, phase)

    def refine(self, earlier: Chains, latest: Array, attempt: int) -> None:
        """Compress again with more points, and go back to the `earlier` chains.

        The `latest` draws may have strayed into a flaw of the subsets, so they train it too.
        """
        both = [spread(rows, self._training_draws // 2) for rows in (earlier.rows, latest)]
        self.recompress(self.rng.permutation(np.concatenate(both)), self._final_error / 2**attempt)
        self.chains = earlier

    def needed_thin(self) -> int:
        """The transitions per kept draw that the latest chains' slowest direction asks for."""
        positions = self.chains.positions
        ess = az.ess(az.from_dict({"posterior": {"x": positions}}))["x"].values
        efficiency = np.nan_to_num(ess.min(), nan=1.0) / math.prod(positions.shape[:2])
        return min(math.ceil(_WANTED_EFFICIENCY / efficiency), MAX_THIN)

    def draw(self, settings: Settings) -> None:
        self._run("sample", settings)

    def _search(self) -> None:
        start = self.posterior.start[None]
        events = sum(len(siren.events) for siren in self.posterior.sirens)
        with self.phases("search") as phase:
            if self.compress:
                self.subsets = {
                    points: compression.thin(points, factors, self.rng)
                    for points, factors in self.posterior.factors(start).items()
                }
            power = _SEARCH_EVENTS / max(events, _SEARCH_EVENTS)
            self.chains = self._nuts.search(self.subsets, power, phase, _SEARCH)
        self._require_whole()

    def _run(self, title: str, settings: Settings) -> None:
        with self.phases(title) as phase:
            self.chains = self._nuts.follow(self.subsets, self.chains, phase, settings)

    def _require_whole(self) -> None:
        """Before the main chains there are no draws worth keeping."""
        if not self.chains.is_whole:
            raise KeyboardInterrupt

    def _error_at(self, positions: Array) -> float:
        if not self.compress:
            return 0.0
        factors = self.posterior.factors(positions)
        return compression_error(factors, self.subsets, self.posterior.exact_sums(factors))


def spread(rows: Array, count: int) -> Array:
    """At most `count` evenly spaced rows."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]
