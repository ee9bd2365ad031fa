"""What the rest of the package may ask of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayeslogit.core.predictor import Predictor
from bayeslogit.core.rows import Array, Block


class Taylor(NamedTuple):
    """Each row's loss to third order, as its eta moves by s.

    What the cubic leaves out lies between ``-below * s**4`` and ``above * s**4``.
    """

    first: Array
    second: Array
    third: Array
    below: Array
    above: Array


class Family(ABC):
    """The law of a row's outcome, given its linear predictor `eta`.

    The *loss* is minus the log-likelihood without its constants, and counts each row's trials and
    weight. It is convex in eta. Methods that take rows by points may overwrite `eta`.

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
    cost
        About the nanoseconds that `loss` spends on one row at one point.
    single_precision
        Whether `loss` in float32 stays within the error that the rejection sampler allows it.
    """

    link: str
    title: str
    scale: str
    has_odds_ratios: bool = False
    unit: float
    cost: float
    single_precision: bool = False
    predictor: Predictor = Predictor()

    # For analyses

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The probability of the event."""

    @abstractmethod
    def complement(self, eta: Array) -> Array:
        """One less the `mean`, with all its digits where the mean rounds to one."""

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

    def inverse_probability(self, block: Block, eta: Array) -> Array:
        """The ratios that weight the draws when a row is left out. They may overflow."""
        with np.errstate(over="ignore"):
            return np.exp(-self.log_probability(block, eta))

    @abstractmethod
    def simulate(self, block: Block, eta: Array, rng: np.random.Generator) -> Array:
        """New outcomes for one copy of each row."""

    # For estimates and samplers

    @abstractmethod
    def loss(self, block: Block, eta: Array) -> Array:
        """The rows' loss at each point, quickly. Far out it may overflow to infinity."""

    @abstractmethod
    def careful_loss(self, block: Block, eta: Array) -> Array:
        """The same, at any distance."""

    @abstractmethod
    def residuals(self, block: Block, eta: Array) -> Array:
        """The derivative of each row's loss, quickly, without the smallest ones' last digits."""

    @abstractmethod
    def derivatives(self, block: Block, eta: Array) -> tuple[float, Array, Array]:
        """At one point: the loss, and each row's first and second derivatives in full."""

    @abstractmethod
    def information(self, block: Block, eta: Array) -> tuple[Array, Array]:
        """Each row's expected second derivative, and the slope of its logarithm."""

    @abstractmethod
    def constants(self, block: Block) -> Array:
        """Two sums: what the loss leaves out of the log-likelihood, and the least possible loss.

        The first completes the evidence, and the second turns a loss into a deviance.
        """

    def folded(self, block: Block) -> tuple[Array | float, Block]:
        """Signs for the rows' eta, and outcomes to match, on which `loss` is quickest."""
        return 1.0, block

    # For exact draws: proved bounds, for any move s of a row's eta with |s| <= `reach`

    @abstractmethod
    def chord(self, block: Block, eta: Array, reach: Array) -> Array:
        """A weight c such that the row's loss lies at least c s^2 / 2 above its tangent.

        More exactly, some curvature m(|s|) that never rises must lie below the row's own on both
        sides, and c may be at most that of m at `reach`. The envelope's proof needs this form.
        """

    @abstractmethod
    def taylor(self, block: Block, eta: Array, reach: Array) -> Taylor:
        """The row's loss as a cubic, with bounds on the rest."""

    # For the independent check

    @abstractmethod
    def twin(self, block: Block, eta: Any) -> tuple[Any, dict[str, Any]]:
        """The outcome's law in PyMC's own terms: a distribution, and its parameters."""
