"""The prior in force and the posterior's modes, each worked out on first use."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from bayeslogit.core.estimation.existence import require_mode
from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.estimation.modes import find_modes
from bayeslogit.core.posterior import Observed, Posterior
from bayeslogit.core.priors.default import default_prior
from bayeslogit.core.priors.prior import Prior
from bayeslogit.core.priors.stated import Law, Statement, resolve_prior
from bayeslogit.core.priors.structure import Structure
from bayeslogit.core.priors.widening import given_way
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.errors import DataError, SeparationError


class Belief:
    """A `prior=` argument, or a prior that is resolved already, applied to a likelihood."""

    def __init__(
        self,
        stated: Law | list[Statement] | Prior | None,
        terms: Sequence[str],
        observed: Observed,
        likelihood: Posterior,
        structure: Callable[[], Structure],
    ) -> None:
        self.terms, self._likelihood, self._structure = terms, likelihood, structure
        self.observed, family = observed, observed.family
        self._defaults = 0  # how many terms have the default, which are the prior's last laws
        if isinstance(stated, Prior):
            self._initial = family.restricted(stated)
            return
        if stated is None or isinstance(stated, list):
            self._defaults = len(terms) - sum(len(each.columns) for each in stated or ())
        if stated is not None:
            self._initial = family.restricted(resolve_prior(stated, terms, self.default))

    @property
    def prior(self) -> Prior:
        """The prior in force. Whether a default gives way to the data is seen at the MAP."""
        if self._defaults:
            with suppress(DataError, SeparationError):  # with no MAP there is no conflict
                return self.posterior.prior
        return self._initial

    @property
    def posterior(self) -> Posterior:
        return self._settled[0] if self._defaults else self._first

    @property
    def modes(self) -> list[Mode]:
        return self._settled[1]

    def default(self) -> Prior:
        """The default prior, before it has seen the outcomes."""
        return self._default[0]

    @cached_property
    @single_threaded_blas()
    def _default(self) -> tuple[Prior, Array | None]:
        return default_prior(self._structure(), self.observed.family)

    def _given_way(self, posterior: Posterior, mode: Mode) -> Prior | None:
        return given_way(posterior, mode, self._defaults, self._default[1])

    @cached_property
    def _initial(self) -> Prior:
        return self.observed.family.restricted(self.default())

    @cached_property
    def _first(self) -> Posterior:
        posterior = replace(self._likelihood, prior=self._initial)
        require_mode(posterior, self.terms, "posterior under a flat prior")
        return posterior

    @cached_property
    @single_threaded_blas()
    def _settled(self) -> tuple[Posterior, list[Mode]]:
        posterior = self._first
        modes = find_modes(posterior)
        if self._defaults and (wider := self._given_way(posterior, modes[0])):
            posterior = replace(posterior, prior=wider)
            modes = find_modes(posterior)
        return posterior, modes
