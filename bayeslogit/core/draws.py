"""Posterior draws as named arrays, with the draws along the last axis."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array


@dataclass(frozen=True)
class Draws:
    """All that a linear predictor needs. A point estimate is a single draw.

    Attributes
    ----------
    coef
        Terms by draws.
    effects
        For each indexed block of the rows: its columns by levels by draws.
    """

    coef: Array
    effects: tuple[Array, ...] = ()

    def __len__(self) -> int:
        return int(self.coef.shape[1])

    def __getitem__(self, draws: slice | Array) -> "Draws":
        return Draws(self.coef[:, draws], tuple(effect[..., draws] for effect in self.effects))

    @property
    def width(self) -> int:
        """How many numbers make one draw."""
        return len(self.coef) + sum(effect.shape[0] * effect.shape[1] for effect in self.effects)

    def stacked(self) -> Array:
        """The coefficients and then all the effects, by draws."""
        return np.vstack([self.coef, *(effect.reshape(-1, len(self)) for effect in self.effects)])

    def like(self, stacked: Array) -> "Draws":
        """Other columns, which are laid out as `stacked` gives them."""
        sizes = [len(self.coef), *(effect.shape[0] * effect.shape[1] for effect in self.effects)]
        coef, *rest = np.split(stacked, np.cumsum(sizes)[:-1])
        pairs = zip(rest, self.effects, strict=True)
        return Draws(coef, tuple(own.reshape(*effect.shape[:2], -1) for own, effect in pairs))

    def mean(self) -> "Draws":
        """The posterior mean, as a single draw."""
        coef, *effects = (a.mean(axis=-1, keepdims=True) for a in (self.coef, *self.effects))
        return Draws(coef, tuple(effects))
