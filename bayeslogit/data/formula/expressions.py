"""The arithmetic in a formula: only listed operations, always in float64, never through `eval`."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import Level, RowError, Values, as_numbers, plain, shown
from bayeslogit.data.formula.comparisons import Comparison
from bayeslogit.data.formula.transforms import Transform
from bayeslogit.errors import listed

type State = Mapping[str, Any]  # what the training data taught each transform and factor, by text


def _verdict(test: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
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
    base: Level | None = None
    levels: tuple[Level, ...] | None = None


@dataclass(frozen=True)
class Expression(ABC):
    """A node of an expression. Two of one kind that read the same are the same."""

    text: str
    arguments: tuple["Expression", ...] = field(compare=False)

    def walk(self) -> Iterator["Expression"]:
        """This node and all below it."""
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(dict.fromkeys(e.name for e in self.walk() if isinstance(e, Name)))

    @property
    def column(self) -> str | None:
        """The column, if this is only a column's name, or ``C()`` of that."""
        inner = self.arguments[0] if isinstance(self, AsFactor) else self
        return inner.name if isinstance(inner, Name) else None

    @property
    def operation(self) -> str | None:
        """The function or operator, if this is a `Call`."""
        return self.function if isinstance(self, Call) else None

    @property
    def is_test(self) -> bool:
        """Whether its values are true and false."""
        if isinstance(self, AsFactor) or self.operation == "I":
            return self.arguments[0].is_test
        return isinstance(self, Compared) or self.operation in _TESTS

    def evaluate(self, columns: Mapping[str, Values], state: State) -> Array:
        """Its value in complete rows: a vector, or one for each column of a basis. All finite."""
        with np.errstate(all="ignore"):
            result = self.compute(columns, state)
        if not isinstance(self, Name) and not (finite := np.isfinite(result)).all():
            row = int(np.atleast_2d(finite).all(axis=0).argmin())
            raise not_finite(self.text, self.variables, columns, row)
        return result

    @abstractmethod
    def compute(self, columns: Mapping[str, Values], state: State) -> Array:
        """Like `evaluate`, but an undefined value is NaN and not an error."""


@dataclass(frozen=True, eq=False)
class Name(Expression):
    """A column of the data."""

    name: str

    def compute(self, columns: Mapping[str, Values], state: State) -> Array:
        return as_numbers(self.name, columns[self.name])


@dataclass(frozen=True, eq=False)
class Number(Expression):
    value: float

    def compute(self, columns: Mapping[str, Values], state: State) -> Array:
        return np.array(self.value)


@dataclass(frozen=True, eq=False)
class Call(Expression):
    """One of the `FUNCTIONS` or `OPERATORS`, applied to the arguments."""

    function: str

    def compute(self, columns: Mapping[str, Values], state: State) -> Array:
        function = OPERATORS.get(self.function) or FUNCTIONS[self.function][1]
        return function(*(argument.compute(columns, state) for argument in self.arguments))


@dataclass(frozen=True, eq=False)
class Compared(Expression):
    """A column compared with text in quotes."""

    comparison: Comparison

    def compute(self, columns: Mapping[str, Values], state: State) -> Array:
        return self.comparison.apply(self.variables[0], columns[self.variables[0]])


@dataclass(frozen=True, eq=False)
class Transformed(Expression):
    """A transform that learns from the training rows, such as ``scale(x)`` or a spline."""

    transform: Transform

    def compute(self, columns: Mapping[str, Values], state: State) -> Array:
        return self.transform.apply(self.arguments[0].evaluate(columns, state), state[self.text])


@dataclass(frozen=True, eq=False)
class AsFactor(Expression):
    """``C()`` of its argument."""

    options: Factor

    def compute(self, columns: Mapping[str, Values], state: State) -> Array:
        return self.arguments[0].compute(columns, state)


def options_of(part: Expression) -> Factor:
    """How to code a factor: as its ``C()`` says, or in the default way for a bare name."""
    return part.options if isinstance(part, AsFactor) else Factor()


def transform_of(part: Expression) -> Transform | None:
    return part.transform if isinstance(part, Transformed) else None


def not_finite(
    text: str, variables: tuple[str, ...], columns: Mapping[str, Values], row: int
) -> RowError:
    """The refusal of a row in which a term has no finite value."""
    inputs = listed(f"column {name!r} is {shown(columns[name], row)}" for name in variables)
    problem = f"{text} is infinite or undefined where {inputs},"
    return RowError(problem, row, "Change the term, or correct or leave out such rows")
