"""Posterior draws as named arrays, with the draws along the last axis."""

from dataclasses import dataclass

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

    def mean(self) -> "Draws":
        """The posterior mean, as a single draw."""
        coef, *effects = (a.mean(axis=-1, keepdims=True) for a in (self.coef, *self.effects))
        return Draws(coef, tuple(effects))
