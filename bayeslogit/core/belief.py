"""The prior in force and the posterior's modes, each worked out on first use."""

from collections.abc import Callable, Sequence
from functools import cached_property

from bayeslogit.core.default_prior import default_prior
from bayeslogit.core.existence import require_mode
from bayeslogit.core.irls import Mode
from bayeslogit.core.modes import find_modes
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Rows
from bayeslogit.core.stated_prior import PriorArgument, resolve_prior
from bayeslogit.core.structure import Structure
from bayeslogit.core.threads import single_threaded_blas


class Belief:
    """A `prior=` argument, or a prior that is resolved already, applied to some rows."""

    def __init__(
        self,
        stated: PriorArgument | Prior,
        terms: Sequence[str],
        rows: Rows,
        structure: Callable[[], Structure],
    ) -> None:
        self.terms, self.rows, self._structure = terms, rows, structure
        if isinstance(stated, Prior):
            self.prior = stated
        elif stated is not None:
            self.prior = resolve_prior(stated, terms, self.default)

    @cached_property
    def prior(self) -> Prior:
        return self.default()

    @single_threaded_blas()
    def default(self) -> Prior:
        return default_prior(self._structure(), len(self.terms))

    @cached_property
    def posterior(self) -> Posterior:
        posterior = Posterior.of(self.rows, self.prior)
        require_mode(posterior, self.terms, "posterior under a flat prior")
        return posterior

    @cached_property
    @single_threaded_blas()
    def modes(self) -> list[Mode]:
        return find_modes(self.posterior)
