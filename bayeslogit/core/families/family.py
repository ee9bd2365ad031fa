"""What the rest of the package may ask of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayeslogit.core.families.loss_function import LossFunction
from bayeslogit.core.predictor import Predictor
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import TILE, Array, Block, Rows

type Matcher = Callable[[Array, np.random.Generator], Array]

SAFE_ETA = 60.0  # a size whose exponential keeps its digits, in single precision too


class Family(ABC):
    """The law of a row's outcome, given its linear predictor `eta`.

    Methods that take rows by draws may overwrite `eta`.

    Attributes
    ----------
    link
        The link's name.
    title
        The model's name in a printout.
    scale
        What eta is called, as in "a typical row's log odds".
    has_odds_ratios
        Whether ``exp(coef)`` is an odds ratio.
    unit
        The change in eta that is worth one unit of log odds. Default priors are scaled by it.
    levels
        None for a yes/no outcome, or else how many levels it has. Then `eta` and `mean` have a
        leading axis, and a row's outcome is its level's position.
    implies_intercept
        Whether the model does without an intercept's column, as something else takes its place.
    """

    link: str
    title: str
    scale: str
    has_odds_ratios: bool = False
    unit: float
    levels: int | None = None
    implies_intercept: bool = False
    predictor: Predictor = Predictor()

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The probability of the event, or of each level."""

    @abstractmethod
    def complement(self, eta: Array) -> Array:
        """One less the `mean`, with all its digits where the mean rounds to one."""

    def mean_of(self, level: int, eta: Array) -> Array:
        """One level's `mean`, as rows by draws. A yes/no outcome's event is level zero."""
        return np.asarray(self.mean(eta).reshape(-1, *eta.shape[-2:])[level])

    def shifted(self, shifts: Array, event: bool) -> Callable[[Block, Array], Array]:
        """A function of a tile: its expected events, or non-events, after each shift of eta.

        `shifts` is laid out like eta, with a row for each shift.
        """
        chance = self.mean if event else self.complement
        each = np.split(shifts, shifts.shape[-2], axis=-2)
        return lambda block, eta: np.stack(
            [np.dot(block.cases, chance(eta + shift)) for shift in each], axis=-2
        )

    @abstractmethod
    def linear(self, probability: Array) -> Array:
        """The link function: the eta whose `mean` is this probability."""

    @abstractmethod
    def log_probability(self, block: Block, eta: Array) -> Array:
        """The log probability of one copy of each row, constants included."""

    def joint_log_probability(self, block: Block, eta: Array, starts: Array) -> Array:
        """That of all the rows from each of `starts` to the next, with their weights."""
        each = self.log_probability(block, eta)
        if block.weights is not None:
            each *= block.weights[:, None]
        return np.add.reduceat(each, starts)

    def expected(self, block: Block, eta: Array) -> Array:
        """The `mean` of what `simulate` gives, for one trial. It may depend on a row's set."""
        return self.mean(eta)

    def summed_loss(self, block: Block, eta: Array) -> Array:
        """Minus the log-likelihood of all the rows at each draw, up to a constant."""
        return np.asarray(-np.dot(block.cases, self.log_probability(block, eta)))

    def inverse_probability(self, block: Block, eta: Array) -> Array:
        """The ratios that weight the draws when a row is left out. They may overflow."""
        with np.errstate(over="ignore"):
            return np.exp(-self.log_probability(block, eta))

    @abstractmethod
    def simulate(self, block: Block, eta: Array, rng: np.random.Generator) -> Array:
        """New outcomes for one copy of each row."""

    def matcher(self, block: Block) -> Matcher:
        """A function that keeps the coefficients, a row each, whose simulated outcomes all match.

        A mismatch ends a proposal early.
        """

        def survivors(coef: Array, rng: np.random.Generator) -> Array:
            start = 0
            while start < len(block) and len(coef):
                rows = block[start : start + max(TILE // len(coef), 2)]
                simulated = self.simulate(rows, self.predictor.forward(rows, coef.T), rng)
                coef = coef[(simulated == rows.successes[:, None]).all(axis=0)]
                start += len(rows)
            return coef

        return survivors

    def within_sets(self, sets: Array, eta: Array) -> Array:
        """Each row's chance of being the one that is chosen from its set, as rows by draws."""
        if (np.diff(sets) < 0).any():
            order = np.argsort(sets, kind="stable")
            eta[order] = self.within_sets(sets[order], eta[order])
            return eta
        _, starts, sizes = np.unique(sets, return_index=True, return_counts=True)
        if not -SAFE_ETA < eta.min(initial=0) <= eta.max(initial=0) < SAFE_ETA:
            eta -= np.maximum.reduceat(eta, starts).repeat(sizes, axis=0)
        np.exp(eta, out=eta)
        eta /= np.add.reduceat(eta, starts).repeat(sizes, axis=0)
        return eta

    @abstractmethod
    def likelihood(self, rows: Rows) -> tuple[Rows, LossFunction]:
        """The rows as estimates and samplers take them, and their loss function."""

    def terms(self, columns: Sequence[str]) -> tuple[str, ...]:
        """The coefficients' names, given those of the model matrix's columns."""
        return tuple(columns)

    def default_from(self, binary: Prior) -> Prior:
        """The default prior, from that of a yes/no outcome. An implied intercept comes last."""
        return binary

    def restricted(self, prior: Prior) -> Prior:
        """The prior, kept to the coefficients that make sense."""
        return prior

    def require_estimable(self) -> None:  # noqa: B027
        """Refuse outcomes that have no maximum-likelihood estimate, whatever the predictors."""

    def observe(self, block: Block, eta: Any) -> None:
        """Add the outcome to the current PyMC model, as `y`."""
        import pymc as pm

        (law, parameters), observed = self.twin(block, eta), block.successes.astype(np.int64)
        if block.weights is None:
            law("y", observed=observed, **parameters)
        else:
            pm.Potential("y", block.weights * pm.logp(law.dist(**parameters), observed))

    @abstractmethod
    def twin(self, block: Block, eta: Any) -> tuple[Any, dict[str, Any]]:
        """The outcome's law in PyMC's own terms: a distribution, and its parameters."""
