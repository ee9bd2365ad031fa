"""How the columns of a model matrix relate to each other, which the default prior must know."""

from dataclasses import dataclass

from bayeslogit.core.rows import Rows


@dataclass(frozen=True)
class Structure:
    """The make-up of each column.

    Attributes
    ----------
    rows
        The model's rows, followed by one more column for each numeric factor of an interaction
        that is not a column on its own (`x` in ``y ~ g:x``). Usually there is none.
    intercept
        The position of the column of ones, if there is one.
    parents
        By column: the columns of earlier terms that use only its variables, the intercept aside.
        ``g[T.b]:year`` has ``g[T.b]`` and ``year``; ``I(year ** 2)`` has ``year``.
    factors
        By interaction column: the columns of `rows` that hold its numeric factors. Indicators of
        levels are left out, as their scale is one.
    """

    rows: Rows
    intercept: int | None
    parents: dict[int, tuple[int, ...]]
    factors: dict[int, tuple[int, ...]]
