"""Resolve `sd_prior=` and `correlation_prior=` into a prior for each group term."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Protocol

import numpy as np

from bayeslogit.core.priors.covariance import EXPONENTIAL, HALF_NORMAL, CovariancePrior
from bayeslogit.core.priors.laws import LKJ, Exponential, HalfNormal
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError, did_you_mean, listed

type SdLaw = Exponential | HalfNormal
type SdArgument = SdLaw | Mapping[str, SdLaw] | None
type CorrelationArgument = LKJ | Mapping[str, LKJ] | None


class NamedTerm(Protocol):
    """A group term as the user knows it."""

    @property
    def factor(self) -> str: ...
    @property
    def levels(self) -> Sequence[object]: ...
    @property
    def columns(self) -> Sequence[str]: ...
    @property
    def correlated(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class GroupPrior:
    """A prior for each group term. `calls` has the source of each keyword that the user gave."""

    terms: tuple[CovariancePrior, ...]
    description: tuple[str, ...]
    calls: dict[str, str]


def parameter_names(term: NamedTerm) -> list[str]:
    """The names of a term's sds, and then of its correlations."""
    pairs = combinations(term.columns, 2) if term.correlated else ()
    sds = [f"sd({column} | {term.factor})" for column in term.columns]
    return sds + [f"cor({first}, {second} | {term.factor})" for first, second in pairs]


def resolve_group_prior(
    sd: SdArgument,
    correlation: CorrelationArgument,
    terms: Sequence[NamedTerm],
    standardisers: Sequence[Array],
    unit: float,
) -> GroupPrior:
    """The default is for the columns ``z @ standardiser``, and in a `unit` of log odds."""
    factors = {name: term.factor for term in terms for name in parameter_names(term)}
    sds: dict[str, SdLaw] = _by_name("sd_prior", sd, factors, "sd(", (Exponential, HalfNormal))
    shapes = _by_name("correlation_prior", correlation, factors, "cor(", (LKJ,))
    priors = []
    for term, standardiser in zip(terms, standardisers, strict=True):
        names, width = parameter_names(term), len(term.columns)
        scales, powers = unit * standardiser.diagonal(), [EXPONENTIAL] * width
        shear = standardiser / standardiser.diagonal()
        for column, law in enumerate(map(sds.get, names[:width])):
            if isinstance(law, HalfNormal):
                scales[column], powers[column] = law.scale, HALF_NORMAL
            elif law is not None:
                scales[column] = 1 / law.rate
            if law is not None:
                shear[column] = np.eye(width)[column]
        lkj = _shape(names[width:], shapes) if term.correlated else None
        priors.append(CovariancePrior(shear * scales, tuple(powers), lkj))

    default = f"Exponential({1 / unit:.2g}) per typical change in each group term's variable"
    unstated = any(name.startswith("sd(") and name not in sds for name in factors)
    lines = _described("sd", sd, unstated, default, ", as written")
    unstated = any(name.startswith("cor(") and name not in shapes for name in factors)
    if shapes or unstated:
        lines += _described("correlation", correlation, unstated, "LKJ(1)", "")
    given = {"sd_prior": sd, "correlation_prior": correlation}
    calls = {keyword: _source(value) for keyword, value in given.items() if value}
    return GroupPrior(tuple(priors), tuple(lines), calls)


def _by_name[T](
    keyword: str,
    stated: T | Mapping[str, T] | None,
    factors: Mapping[str, str],
    prefix: str,
    kinds: tuple[type, ...],
) -> dict[str, T]:
    """The law of each parameter that has one. Its own name comes before its factor's."""
    if stated is None:
        return {}
    own = {name: factor for name, factor in factors.items() if name.startswith(prefix)}
    laws = dict(stated) if isinstance(stated, Mapping) else dict.fromkeys(own.values(), stated)
    for law in laws.values() if isinstance(stated, Mapping) else [stated]:
        if not isinstance(law, kinds):
            examples = " or ".join(f"bl.{kind.__name__}(1)" for kind in kinds)
            raise DataError(f"{keyword} cannot be {law!r}. Use {examples}, or a dict by name.")
    known = [*own, *dict.fromkeys(own.values())]
    for name in laws:
        if name not in known:
            choices = f"It may name {listed(map(repr, known))}." if known else "Leave it out."
            raise DataError(
                f"{keyword} names {name!r}, but the model has no such "
                f"{keyword.removesuffix('_prior')}. {choices}{did_you_mean(name, known)}"
            )
    found = {name: laws.get(name, laws.get(factor)) for name, factor in own.items()}
    return {name: law for name, law in found.items() if law is not None}


def _shape(names: Collection[str], laws: Mapping[str, LKJ]) -> float:
    shapes = {float(laws[name].shape) if name in laws else 1.0 for name in names}
    if len(shapes) > 1:
        raise DataError(
            f"One LKJ prior covers all of a term's correlations ({listed(names)}), so they cannot "
            "have different ones. Give it under the name of the term's factor."
        )
    return shapes.pop()


def _described(kind: str, stated: object, unstated: bool, default: str, suffix: str) -> list[str]:
    if isinstance(stated, Mapping) and stated:
        lines = [
            f"{name if name.startswith(('sd(', 'cor(')) else f'{kind}s of {name}'}: {law!r}{suffix}"
            for name, law in stated.items()
        ]
        return lines + [f"other {kind}s: default: {default}"] * unstated
    if stated:
        return [f"{kind}s: {stated!r}{suffix}"]
    return [f"{kind}s: default: {default}"] * unstated


def _source(stated: object) -> str:
    if isinstance(stated, Mapping):
        return "{" + ", ".join(f"{name!r}: bl.{law!r}" for name, law in stated.items()) + "}"
    return f"bl.{stated!r}"
