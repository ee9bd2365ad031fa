"""Priors as they are typed: normal(0, 2.5), student_t(7, 0, 2.5), flat, or age=normal(0, 1)."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from bayeslogit.core.priors.laws import Flat, Normal, StudentT
from bayeslogit.errors import DataError

_LAWS: dict[str, Callable[..., Any]] = {
    "normal": Normal,
    "studentt": StudentT,
    "t": StudentT,
    "cauchy": partial(StudentT, 1),
    "flat": Flat,
}
# A term's name may hold = and brackets of its own, but a law's arguments hold no brackets.
_TYPED = re.compile(r"(?:(?P<term>.+)[=~])?\s*(?P<law>[\w-]+)\s*(?P<arguments>\([^()]*\))?", re.S)


def read_priors(texts: Sequence[str]) -> tuple[Any, dict[str, Any]]:
    """The prior for all terms (or None), and those for named terms."""
    priors: dict[str, Any] = {}
    for text in texts:
        term, prior = _read(text)
        if term in priors:
            raise DataError(f"--prior is given twice for {term or 'all terms'}. Keep one.")
        priors[term] = prior
    return priors.pop("", None), priors


def _read(text: str) -> tuple[str, Any]:
    typed = _TYPED.fullmatch(text.strip())
    try:
        if typed is None:
            raise ValueError
        law = _LAWS[re.sub("[_-]", "", typed["law"].lower())]
        call: Any = ast.parse("law" + (typed["arguments"] or "()"), mode="eval").body
        numbers = [ast.literal_eval(argument) for argument in call.args]
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return (typed["term"] or "").strip(), law(*numbers, **named)
    except DataError as error:
        raise DataError(f"--prior {text!r}: {error}") from None
    except (KeyError, SyntaxError, TypeError, ValueError, RecursionError):
        raise DataError(
            f"Cannot read --prior {text!r}. Write normal(MEAN, SD), student_t(DF, MEAN, SCALE) or "
            "flat, with plain numbers, and put TERM= in front to set one term's."
        ) from None
