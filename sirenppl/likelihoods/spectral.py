"""Redshifts from features of the mass distribution."""

from sirenppl.cosmology import Cosmology
from sirenppl.data.calls import checked_call, require_type
from sirenppl.data.events import Events
from sirenppl.data.injections import Injections
from sirenppl.likelihoods.core import Siren
from sirenppl.likelihoods.sampled import SampledSums
from sirenppl.numerics.threads import one_at_a_time
from sirenppl.population import Population


class SpectralSiren(Siren):
    """The likelihood of posterior samples under a population that fills comoving volume.

    It adds to the model the observed variable `name`, with one term per event; the potential
    `<name>_wall`, which keeps a sampler away from too few effective injections; and the curves
    `<name>_mass_spectrum` and `<name>_rate_evolution`.

    Parameters
    ----------
    selection
        Injections that were found with the same threshold as the events.
    observed
        The events. Samples outside the masses that the injections reach do not count.
    """

    @one_at_a_time
    @checked_call
    def __init__(
        self,
        name: str,
        cosmology: Cosmology,
        population: Population,
        *,
        selection: Injections,
        observed: Events,
    ) -> None:
        require_type("selection", selection, Injections)
        events = observed if isinstance(observed, Events) else Events(observed)
        super().__init__(name, cosmology, population, selection, events)
        self._observe_samples(SampledSums(self.name, cosmology, population, events, selection))
