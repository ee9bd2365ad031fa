"""What estimates and samplers may ask of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.predictor import Predictor
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Rows

type Derivatives = tuple[float, Array, Array, float]
type Rounding = tuple[float, float, float]  # an error: fixed, per unit of |z| and per unit of loss
type View = Callable[[Block], Block]

SINGLE = 2.0**-24  # the relative rounding error of single precision


class LossFunction(ABC):
    """Minus the log-likelihood without its constants, with each row's trials and weight counted.

    It is convex in eta. Methods that take eta at many points may overwrite it.

    Attributes
    ----------
    link, unit
        As for its `Family`.
    cost
        About the nanoseconds that `loss` spends on one row at one point.
    has_firth
        Whether Firth's estimate is available.
    starts_from_a_sample
        Whether the fit to any sample of the rows is a valid start for all of them.
    """

    link: str
    unit: float
    cost: float
    has_firth: bool = False
    starts_from_a_sample: bool = False
    predictor: Predictor

    @property
    def move_cost(self) -> float:
        """About the nanoseconds that HMC spends on one row in a move: an energy, some gradients."""
        return 6 * self.cost

    @abstractmethod
    def loss(self, block: Block, eta: Array) -> Array:
        """The rows' loss at each point, quickly. Far out it may overflow to infinity."""

    @abstractmethod
    def careful_loss(self, block: Block, eta: Array) -> Array:
        """The same, at any distance."""

    @abstractmethod
    def residuals(self, block: Block, eta: Array) -> Array:
        """The loss's derivatives in eta, quickly, without the smallest ones' last digits."""

    @abstractmethod
    def expand(self, block: Block, coef: Array, dtype: DTypeLike = float) -> Derivatives:
        """At one point: the loss, its gradient, its Hessian and the sum of the IRLS weights.

        `dtype` is the least precision that the Hessian's products may have.
        """

    def constants(self, block: Block) -> Array:
        """Two sums: what the loss leaves out of the log-likelihood, and the least possible loss.

        The first completes the evidence, and the second turns a loss into a deviance.
        """
        return np.zeros(2)

    def start(self, width: int) -> Array:
        """Coefficients at which the loss is finite."""
        return np.zeros(width)

    def comparisons(self, rows: Rows) -> Rows:
        """Yes/no rows that are separated or collinear in just the directions that these are."""
        return rows

    def in_coordinates(self, origin: Array, basis: Array) -> tuple["LossFunction", View]:
        """The loss function and a view of the rows, for z with ``coef = origin + basis @ z``."""
        return self, partial(self.predictor.moved, origin=origin, basis=basis)

    def folded(self, block: Block) -> tuple[Array | float, Block]:
        """Signs for the rows' eta, and outcomes to match, on which `loss` is quickest."""
        return 1.0, block

    def factorised(self, rows: Rows, prior: Prior) -> tuple[Rows, "LossFunction", Prior] | None:
        """Other rows, loss function and prior with the same product, if they are quicker."""
        return None


class Forms(NamedTuple):
    """Each row's loss to third order, as a sum over a few linear forms s = x . z.

    The loss moves by the sum of ``first s + second s^2 / 2 + third s^3 / 6``, and by a rest that
    lies between the sums of ``-below s^2 |z|^2`` and ``above s^2 |z|^2``. `squares` are the
    squared lengths of `x`, whose axes are terms, forms and rows. The others have the last two.
    """

    x: Array
    first: Array
    second: Array
    third: Array
    below: Array
    above: Array
    squares: Array


class Bounded(LossFunction):
    """A loss function with the proved bounds that exact draws need. The mode is at z = 0.

    Attributes
    ----------
    roughness
        About how wide its cubic's bounds are, beside a yes/no outcome's.
    most_width
        The most coefficients for which to try, as the cubic's cost grows with their cube.
    """

    roughness: float = 1.0
    most_width: int = 150

    @abstractmethod
    def floor(self, block: Block, scale: Array, radii: Array) -> Array:
        """For each radius r, a matrix M such that the loss lies u'Mu / 2 above its tangent at 0.

        That must hold at every z = scale @ u with |u| = r. In each direction it must be at most
        some true bound that is concave in r^2.
        """

    @abstractmethod
    def cubic(self, block: Block, reach: float) -> Forms:
        """The rows' loss for |z| <= `reach`. Only `first` and `third` may be negative."""

    def rounding(self, block: Block, tile: int) -> Rounding | None:
        """The worst error of `loss` in single precision, on tiles of that many rows, if proved."""
        return None
