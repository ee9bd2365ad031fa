"""Priors as they are typed: normal(0, 2.5), student_t(7, 0, 2.5), flat, or age=normal(0, 1)."""

import ast
import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from bayeslogit.core.priors.laws import LKJ, Exponential, Flat, HalfNormal, Normal, StudentT
from bayeslogit.data.statements import statements
from bayeslogit.errors import DataError
from bayeslogit.model import Model

_LAWS: dict[str, dict[str, Callable[..., Any]]] = {
    "prior": {
        "normal": Normal,
        "studentt": StudentT,
        "t": StudentT,
        "cauchy": partial(StudentT, 1),
        "flat": Flat,
    },
    "sd_prior": {"exponential": Exponential, "halfnormal": HalfNormal},
    "correlation_prior": {"lkj": LKJ},
}
_FORMS = {
    "prior": "normal(MEAN, SD), student_t(DF, MEAN, SCALE) or flat",
    "sd_prior": "exponential(RATE) or half_normal(SCALE)",
    "correlation_prior": "lkj(SHAPE)",
}
# A term's name may hold = and brackets of its own, but a law's arguments hold no brackets.
_TYPED = re.compile(r"(?:(?P<term>.+)[=~])?\s*(?P<law>[\w-]+)\s*(?P<arguments>\([^()]*\))?", re.S)


def read_priors(args: Namespace) -> dict[str, dict[str, Any]]:
    """The laws for each of `Model`'s keywords, by name. One for all is under the empty name."""
    priors: dict[str, dict[str, Any]] = {}
    for keyword in _LAWS:
        option = "--" + keyword.replace("_", "-")
        for text in vars(args)[keyword]:
            name, law = _read(text, keyword, option)
            if name in priors.setdefault(keyword, {}):
                raise DataError(f"{option} is given twice for {name or 'all terms'}. Keep one.")
            priors[keyword][name] = law
    return priors


def spelt_out(priors: dict[str, dict[str, Any]], plain: Callable[[], Model]) -> dict[str, Any]:
    """`Model`'s keywords. A law for all the rest needs their names, from the `plain` model."""
    keywords = {}
    for keyword, laws in priors.items():
        named = {name: law for name, law in laws.items() if name}
        if named and "" in laws:
            named = dict.fromkeys(_others(keyword, named, plain()), laws[""]) | named
        keywords[keyword] = named or laws[""]
    return keywords


def _others(keyword: str, named: dict[str, Any], model: Model) -> Sequence[str]:
    if keyword == "prior":
        taken = {j for statement in statements(named, model.data) for j in statement.columns}
        return [term for j, term in enumerate(model.terms) if j not in taken or term in named]
    return [t.factor for t in model.data.design.groups if t.correlated or keyword == "sd_prior"]


def _read(text: str, keyword: str, option: str) -> tuple[str, Any]:
    typed = _TYPED.fullmatch(text.strip())
    try:
        if typed is None:
            raise ValueError
        law = _LAWS[keyword][re.sub("[_-]", "", typed["law"].lower())]
        call: Any = ast.parse("law" + (typed["arguments"] or "()"), mode="eval").body
        numbers = [ast.literal_eval(argument) for argument in call.args]
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return (typed["term"] or "").strip(), law(*numbers, **named)
    except DataError as error:
        raise DataError(f"{option} {text!r}: {error}") from None
    except (KeyError, SyntaxError, TypeError, ValueError, RecursionError):
        raise DataError(
            f"Cannot read {option} {text!r}. Write {_FORMS[keyword]}, with plain numbers, and put "
            "NAME= in front to set just one."
        ) from None
