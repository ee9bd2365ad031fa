"""The arithmetic in a formula: only listed operations, always in float64, never through `eval`."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import RowError, Values, as_numbers, plain, shown
from bayeslogit.data.formula.transforms import Transform
from bayeslogit.errors import listed

type State = Mapping[str, Any]  # what the training data taught each transform and factor, by text


def _verdict(test: Callable[..., Any]) -> Callable[[Array, Array], Array]:
    """A test that gives 1 or 0, and passes on the NaN of an undefined operand."""

    def verdict(a: Array, b: Array) -> Array:
        return np.where(np.isnan(a) | np.isnan(b), np.nan, test(_as_typed(a, b), _as_typed(b, a)))

    return verdict


def _as_typed(x: Array, other: Array) -> Array:
    """If `other` is a constant such as 0.1, put it back where `x` has it rounded to 32 bits."""
    if np.ndim(other) or (rounded := np.float32(other)) == other or plain(rounded) != other:
        return x
    return np.where(x == rounded, other, x)


def _negation(x: Array) -> Array:
    return 1 - np.abs(np.sign(x))


_ONE_ARGUMENT = "log log2 log10 log1p exp exp2 expm1 sqrt square abs sign floor ceil sin cos tanh"
FUNCTIONS: dict[str, tuple[int, Callable[..., Array]]] = {
    **{name: (1, getattr(np, name)) for name in _ONE_ARGUMENT.split()},
    "I": (1, lambda x: x),
    "power": (2, np.power),
    "minimum": (2, np.minimum),
    "maximum": (2, np.maximum),
    "clip": (3, np.clip),
    "where": (3, lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test, a, b))),
}
_TESTS: dict[str, Callable[..., Array]] = {
    "Eq": _verdict(np.equal),
    "NotEq": _verdict(np.not_equal),
    "Lt": _verdict(np.less),
    "LtE": _verdict(np.less_equal),
    "Gt": _verdict(np.greater),
    "GtE": _verdict(np.greater_equal),
    **dict.fromkeys(("And", "BitAnd"), _verdict(np.logical_and)),
    **dict.fromkeys(("Or", "BitOr"), _verdict(np.logical_or)),
    "Not": _negation,
    "Invert": _negation,
}
OPERATORS: dict[str, Callable[..., Array]] = {  # by their names in Python's syntax tree
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "UAdd": operator.pos,
    "USub": operator.neg,
    **_TESTS,
}


@dataclass(frozen=True)
class Factor:
    """The options of ``C()``."""

    contrast: str = "treatment"
    base: Any = None
    levels: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Expression:
    """A node of an expression. Two that read the same are the same.

    `operation` is "column", "number", "is" (a column compared with text), "transform" or "factor",
    each described by `detail`, or else a key of `FUNCTIONS` or `OPERATORS`.
    """

    text: str
    operation: str = field(compare=False)
    arguments: tuple["Expression", ...] = field(default=(), compare=False)
    detail: Any = field(default=None, compare=False)

    def walk(self) -> Iterator["Expression"]:
        """This node and all below it."""
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(dict.fromkeys(e.detail for e in self.walk() if e.operation == "column"))

    @property
    def column(self) -> str | None:
        """The column, if this is only a column's name, or ``C()`` of that."""
        inner = self.arguments[0] if self.operation == "factor" else self
        return inner.detail if inner.operation == "column" else None

    @property
    def is_test(self) -> bool:
        """Whether its values are true and false."""
        if self.operation in ("factor", "I"):
            return self.arguments[0].is_test
        return self.operation == "is" or self.operation in _TESTS

    def evaluate(self, columns: Mapping[str, Values], state: State) -> Array:
        """Its value in complete rows: a vector, or one for each column of a basis. All finite."""
        with np.errstate(all="ignore"):
            result: Array = self._compute(columns, state)
        if self.operation != "column" and not (finite := np.isfinite(result)).all():
            row = int(np.atleast_2d(finite).all(axis=0).argmin())
            raise not_finite(self.text, self.variables, columns, row)
        return result

    def _compute(self, columns: Mapping[str, Values], state: State) -> Any:
        match self.operation:
            case "column":
                return as_numbers(self.detail, columns[self.detail])
            case "number":
                return np.float64(self.detail)
            case "is":
                return self.detail.apply(self.variables[0], columns[self.variables[0]])
            case "transform":
                transform: Transform = self.detail
                return transform.apply(self.arguments[0].evaluate(columns, state), state[self.text])
            case "factor":
                return self.arguments[0]._compute(columns, state)
        function = OPERATORS.get(self.operation) or FUNCTIONS[self.operation][1]
        return function(*(argument._compute(columns, state) for argument in self.arguments))


def not_finite(
    text: str, variables: tuple[str, ...], columns: Mapping[str, Values], row: int
) -> RowError:
    """The refusal of a row in which a term has no finite value."""
    inputs = listed(f"column {name!r} is {shown(columns[name], row)}" for name in variables)
    problem = f"{text} is infinite or undefined where {inputs},"
    return RowError(problem, row, "Change the term, or correct or leave out such rows")
