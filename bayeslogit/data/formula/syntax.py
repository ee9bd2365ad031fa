"""The guard: formula text becomes an `Expression` if all of it is on the list, or is refused."""

import ast
import inspect
import keyword
import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from itertools import count, pairwise
from typing import Any

import numpy as np

from bayeslogit.data.columns import NUMBER
from bayeslogit.data.formula.comparisons import MIRRORED, SIGNS, Comparison
from bayeslogit.data.formula.expressions import (
    FUNCTIONS,
    OPERATORS,
    AsFactor,
    Call,
    Compared,
    Expression,
    Factor,
    Name,
    Number,
    Transformed,
)
from bayeslogit.data.formula.splines import SPLINES
from bayeslogit.data.formula.transforms import TRANSFORMS
from bayeslogit.data.frames import find_column, find_columns, match_column
from bayeslogit.data.limits import MAX_CHAIN, MAX_CHARACTERS, MAX_NESTING
from bayeslogit.errors import DataError

_LEARNT = TRANSFORMS | SPLINES
_CONTRASTS = ("treatment", "sum", "helmert", "diff")
_TOKEN = re.compile(
    r"""`[^`]+`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?P<unclosed>[`'"])|[\w.]++(?P<call>\s*\()?"""
)
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_ELSEWHERE = {
    "cbind": "Make the events the outcome, and give events plus non-events as trials=.",
    "offset": "Compute what is in the brackets as a column, and give that as offset=.",
    "strata": "Take it out of the formula, and give the matched sets' column as strata=.",
    "cluster": "Take it out of the formula, and give the clusters' column as cluster=.",
    "factor": "Write C(column) for a factor.",
    "as.factor": "Write C(column) for a factor.",
    "rcs": "Write ns(column, df=4) for a restricted cubic spline.",
}
TOO_DEEP = "The formula is too deeply nested. Compute its longest expression as a column first."


class Source:
    """A formula's text, and the columns that it may name.

    Python's parser and that of terms would misread some names and quoted text. So each of those is
    masked: `text` has a placeholder such as ``_m0_3`` in its place, and `show` puts it back.
    """

    def __init__(self, text: str, columns: Collection[str]) -> None:
        if len(text) > MAX_CHARACTERS:
            raise DataError(
                f"The formula is too long: {len(text):,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. Write . for all other columns."
            )
        self.columns = dict.fromkeys(columns)
        self.mentioned: dict[str, None] = {}
        self._typed: dict[str, str] = {}  # how the formula first spelt each column
        self._folded = {name.casefold() for name in columns}
        self._prefix = next(prefix for i in count() if (prefix := f"_m{i}_") not in text)
        self._nodes = 0
        self._masked: list[tuple[str, str, bool]] = []  # the value, as it is shown, is it a name?
        self.text = " ".join(_TOKEN.sub(self._mask, text).replace("^", "**").split())
        _check_brackets(self.text)

    def _mask(self, match: re.Match[str]) -> str:
        token = match[0]
        if match["unclosed"]:
            raise DataError(f"The formula has a {token} that is never closed.")
        if match["call"]:
            return "".join(token.split())
        if token[0] == "`":
            name = token[1:-1]
            self._masked.append((name, name if name.isidentifier() else token, True))
        elif token[0] in "'\"":
            value = _parse(token).value  # type: ignore[attr-defined]
            self._masked.append((value, repr(value), False))
        elif token == "Boundary.knots" or (self._names_column(token) and _is_unusual(token)):
            self._masked.append((token, token, True))
        else:
            return token
        return f" {self._prefix}{len(self._masked) - 1} "

    def _names_column(self, word: str) -> bool:
        """A column called OR must not take the operator `or` for its name."""
        reserved = word in ("and", "or", "not", "in", "None")
        return word in self.columns or (not reserved and word.casefold() in self._folded)

    def show(self, masked: str) -> str:
        """Masked text as the user would write it."""
        return re.sub(rf"{self._prefix}(\d+)", lambda m: self._masked[int(m[1])][1], masked)

    def column(self, word: str) -> Expression:
        """The column that a word names."""
        name, _, is_name = self._unmask(word)
        if not is_name:
            remedy = "Text can only be compared with a column, as in I(g == 'a')"
            if match_column(name, self.columns):
                remedy = f"Back-quote a column's name: `{name}`"
            raise DataError(f"The formula has text in quotes, {name!r}. {remedy}.")
        return self._typed_column(name)

    def _typed_column(self, name: str) -> Expression:
        column = self.named(name)
        if (earlier := self._typed.setdefault(column.text, name)) != name:
            find_columns([earlier, name], self.columns)  # refuses t and T for one column
        return column

    def named(self, name: str) -> Expression:
        """The column with this name, which is not masked."""
        name = find_column(name, self.columns)
        self.mentioned[name] = None
        return Name(name, (), name)

    def expression(self, masked: str) -> Expression:
        """Python text that must use only what is listed."""
        result = self._compile(_parse(masked, self.show(masked)), 0)
        if not result.variables:
            raise DataError(f"{result.text} uses no column. Leave it out of the formula.")
        return result

    def _unmask(self, word: str) -> tuple[str, str, bool]:
        number = word.removeprefix(self._prefix)
        return self._masked[int(number)] if number != word else (word, word, True)

    def _compile(self, node: ast.expr, depth: int) -> Expression:
        self._nodes += 1  # a < b < c repeats b, so the nodes can outnumber the characters
        if depth > MAX_CHAIN or self._nodes > MAX_CHARACTERS:
            raise DataError(TOO_DEEP)
        # Only a whole term or a call needs its text, and writing out every node would be slow.
        text = self.show(ast.unparse(node)) if not depth or isinstance(node, ast.Call) else ""

        def apply(operation: ast.AST, *operands: ast.expr) -> Expression:
            name = type(operation).__name__
            if name not in OPERATORS:
                raise self._refusal(node)
            words = [word for word in map(self._text, operands) if word is not None]
            if (name in SIGNS or name == "NotEq") and len(words) == 1:
                other = next(o for o in operands if self._text(o) is None)
                if not isinstance(column := self._compile(other, depth + 1), Name):
                    raise self._refusal(node, "Only a column can be compared with text in quotes.")
                if name == "NotEq":
                    equal = Compared(text, (column,), Comparison("Eq", words[0]))
                    return Call(text, (equal,), "Not")
                sign = name if other is operands[0] else MIRRORED.get(name, name)
                return Compared(text, (column,), Comparison(sign, words[0]))
            return Call(text, tuple(self._compile(o, depth + 1) for o in operands), name)

        def chain(operation: str, parts: list[Expression]) -> Expression:
            if depth + len(parts) > MAX_CHAIN:
                raise DataError(TOO_DEEP)
            return reduce(lambda a, b: Call(text, (a, b), operation), parts)

        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e308:
                return Number(text, (), float(value))
            case ast.Attribute(value=ast.Name(id="np"), attr="pi"):
                return Number(text, (), np.pi)
            case ast.Name() | ast.Attribute() if word := _dotted(node):
                return self.column(word)
            case ast.UnaryOp():
                return apply(node.op, node.operand)
            case ast.BinOp():
                return apply(node.op, node.left, node.right)
            case ast.BoolOp():
                operands = [self._compile(value, depth + 1) for value in node.values]
                return chain(type(node.op).__name__, operands)
            case ast.Compare():
                if any(_is_bitwise(side) for side in (node.left, *node.comparators)):
                    raise self._refusal(node, "Put each test in brackets: (a > 1) & (b > 2).")
                pairs = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
                return chain("And", [apply(test, *pair) for test, pair in pairs])
            case ast.Call():
                return self._call(node, text, depth)
        raise self._refusal(node)

    def _call(self, node: ast.Call, text: str, depth: int) -> Expression:
        name = _dotted(node.func)
        function = name.removeprefix("np.").removeprefix("numpy.")
        if function in FUNCTIONS:
            if len(node.args) != (wanted := FUNCTIONS[function][0]) or node.keywords:
                raise DataError(f"In {text}, {name} takes {wanted} argument(s), without names.")
            return Call(text, tuple(self._compile(a, depth + 1) for a in node.args), function)
        if name == "Q" and len(node.args) == 1 and (quoted := self._text(node.args[0])):
            return replace(self._typed_column(quoted), text=text)
        if (name != "C" and name not in _LEARNT) or not node.args:
            raise self._refusal(node, _ELSEWHERE.get(name))
        argument = self._compile(node.args[0], depth + 1)
        if not argument.variables:
            raise DataError(f"{text} uses no column. Leave it out of the formula.")
        values = [self._option(value) for value in node.args[1:]]
        keys = (self.show(option.arg or "**").replace(".", "_") for option in node.keywords)
        options = {key: self._option(o.value) for key, o in zip(keys, node.keywords, strict=True)}
        maker = _factor if name == "C" else _LEARNT[name]
        try:
            inspect.signature(maker).bind(text, *values, **options)
        except TypeError as error:
            raise DataError(f"The options of {text} are wrong: {error}.") from None
        made = maker(text, *values, **options)
        if depth and (isinstance(made, Factor) or made.names):
            raise DataError(f"{text} makes several columns, so it cannot be inside an expression.")
        if isinstance(made, Factor):
            return AsFactor(text, (argument,), made)
        return Transformed(text, (argument,), made)

    def _option(self, node: ast.expr) -> Any:
        """A transform's option: a number, text, a truth value, a list of those, or a contrast."""
        match node:
            case ast.Constant(value=None | int() | float() as value) if abs(value or 0) < 1e308:
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
                return -self._option(node.operand)
            case (
                ast.List(elts=items)
                | ast.Tuple(elts=items)
                | ast.Call(func=ast.Name(id="c"), args=items, keywords=[])
            ):
                return tuple(self._option(item) for item in items)
            case ast.Name(id="TRUE" | "FALSE"):
                return node.id == "TRUE"
        if (word := self._text(node)) is not None:
            return word
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        contrast = _dotted(call.func).removeprefix("contr.").lower()
        bases = [*call.args, *(k.value for k in call.keywords if k.arg in ("base", "reference"))]
        allowed = len(bases) == len(call.args) + len(call.keywords) <= (contrast == "treatment")
        if contrast in _CONTRASTS and allowed:
            return Factor(contrast, self._option(bases[0]) if bases else None)
        raise self._refusal(node, "An option is a number, text in quotes, a list or a contrast.")

    def _text(self, node: ast.expr) -> str | None:
        """The text in quotes that a node stands for, if it does."""
        value, _, is_name = self._unmask(node.id if isinstance(node, ast.Name) else "")
        return None if is_name else value

    def _refusal(self, node: ast.expr, remedy: str | None = None) -> DataError:
        allowed = ", ".join(["C", "Q", *_LEARNT, *FUNCTIONS])
        remedy = remedy or f"Only arithmetic, comparisons and these functions are: {allowed}."
        return DataError(
            f"{self.show(ast.unparse(node))[:80]} is not allowed in a formula. {remedy}"
        )


def _check_brackets(text: str) -> None:
    awaited = []
    for sign in re.findall(r"[][(){}]", text):
        if sign in _BRACKETS:
            awaited.append(_BRACKETS[sign])
        elif not awaited or awaited.pop() != sign:
            raise DataError(f"The formula has a {sign} that closes nothing.")
        if len(awaited) > MAX_NESTING:
            raise DataError(f"The formula is nested more than {MAX_NESTING} brackets deep.")
    if awaited:
        raise DataError(f"The formula lacks a closing {awaited[-1]}.")


def _factor(text: str, contrasts: object = None, *, levels: object = None) -> Factor:
    if isinstance(contrasts, tuple):
        raise DataError(f"In {text}, give the order of the levels as levels={list(contrasts)!r}.")
    if not isinstance(contrasts, Factor | None):
        raise DataError(f"In {text}, choose the reference level with Treatment({contrasts!r}).")
    if levels is not None and not (
        isinstance(levels, tuple) and all(isinstance(v, str | int | float) for v in levels)
    ):
        raise DataError(f"In {text}, levels must be a list of text or numbers.")
    return replace(contrasts or Factor(), levels=levels)


def _parse(text: str, shown: str | None = None) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise DataError(f"Cannot read {(shown or text).strip()[:80]} in the formula.") from None
    except (RecursionError, MemoryError):
        raise DataError(TOO_DEEP) from None


def _is_bitwise(node: ast.expr) -> bool:
    """Whether this is `&` or `|`, which Python, unlike R, applies before a comparison."""
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def _dotted(node: ast.expr) -> str:
    """The text of a name such as ``np.log`` or ``Sepal.Length``; empty for anything else."""
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _is_unusual(word: str) -> bool:
    """Whether Python would read this column name as something else, or change its letters."""
    ordinary = word.isascii() and word.isidentifier() and not keyword.iskeyword(word)
    return not (ordinary or word in (".", "True", "False") or NUMBER.fullmatch(word))
