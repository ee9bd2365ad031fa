"""What HMC needs of a posterior. Points are columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayeslogit.core.rows import Array

type Gradient = Callable[[Array], Array]

MOST_CHAINS = 128  # that move at once


class Target(ABC):
    """A posterior, in coordinates that make it close to a standard normal.

    Attributes
    ----------
    width
        The number of coordinates.
    work
        About how many numbers a gradient handles for each point.
    in_memory
        Whether the rows are, so that a pass over them costs nothing but its arithmetic.
    tiled
        Whether that work comes in tiles that stay in the cache, however many the points are.
    on_one_thread
        Whether most of that work is not shared out among the cores already.
    sluggish
        Whether a draw is sure to take several moves, as under heavy tails.
    """

    width: int
    work: int
    in_memory: bool
    tiled: bool = False
    on_one_thread: bool = False
    sluggish: bool = False

    @abstractmethod
    def energy(self, z: Array) -> Array:
        """Minus the log density, in double precision. This alone decides what is sampled."""

    @abstractmethod
    def gradient(self, z: Array) -> Array:
        """The energy's gradient. Any error that depends on position alone costs only speed."""

    @abstractmethod
    def parameters(self, z: Array) -> tuple[Array, Array]:
        """The user's parameters at each point; and apart from them, any levels' effects."""

    @abstractmethod
    def reshaped(self, visited: Array, z: Array) -> "Reshaped":
        """The same posterior in better coordinates, learnt from the points `visited`."""

    def gradients(self, steps: int, size: float) -> Sequence[Gradient]:
        """The gradient for each of at least that many leapfrog steps. It must be a palindrome."""
        return [self.gradient] * steps

    def other_moves(self, chains: "Chains", rng: np.random.Generator) -> "Chains":
        """Any Metropolis moves that reach what trajectories do not."""
        return chains

    def jumps(self, chains: "Chains", rng: np.random.Generator) -> "Chains":
        """Any moves between modes. The warm-up leaves them out, to learn one mode's shape."""
        return chains


class Reshaped(NamedTuple):
    """A new target, the chains' positions in it, and its widest direction's excess variance."""

    target: Target
    z: Array
    excess_variance: float


class Chains(NamedTuple):
    """Where the chains are. A trajectory lasts for about `time`, in steps of about `step`."""

    target: Target
    z: Array
    energy: Array
    step: float
    time: float
