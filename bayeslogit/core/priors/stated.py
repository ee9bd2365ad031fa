"""Resolve a `prior=` argument into one joint prior on all the terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslogit.core.priors.laws import Flat, Normal, StudentT
from bayeslogit.core.priors.prior import Prior
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError, did_you_mean, listed

type Law = Normal | StudentT | Flat
type PriorArgument = Law | Mapping[str, Law] | None


class Statement(NamedTuple):
    """One entry of a dict of priors: its key, its law, and the positions of its coefficients.

    `where` says at which values of other variables those coefficients are the effect.
    """

    name: str
    law: Law
    columns: list[int]
    where: str = ""


def resolve_prior(
    stated: Law | list[Statement], terms: Sequence[str], default: Callable[[], Prior]
) -> Prior:
    """The prior in force. `default` is called only if some term needs it."""
    if not isinstance(stated, list):
        prior = _on_terms(stated, terms)
        line = f"{_short(stated)} on every coefficient, as written"
        return replace(prior, description=(line,), call=f"bl.{stated!r}")

    columns = [column for each in stated for column in each.columns]
    others = sorted(set(range(len(terms))).difference(columns))
    own = [[terms[column] for column in each.columns] for each in stated]
    pieces = [(s.columns, _on_terms(s.law, names)) for s, names in zip(stated, own, strict=True)]
    lines = list(map(_line, stated, own))
    if others:
        joint = default()
        pieces.append((others, _marginal(joint, others, columns)))
        lines += [f"other terms: {line}" for line in joint.description]
    unit = np.eye(len(terms))
    return Prior(
        np.vstack([piece.root @ unit[where] for where, piece in pieces]),
        np.concatenate([piece.centre for _, piece in pieces]),
        np.concatenate([piece.df for _, piece in pieces]),
        tuple(lines),
        "{" + ", ".join(f"{each.name!r}: bl.{each.law!r}" for each in stated) + "}",
    )


def _line(statement: Statement, terms: list[str]) -> str:
    name, law, _, where = statement
    on = "" if terms == [name] else f" on {'each of ' * (len(terms) > 1)}{listed(terms, 4)}"
    return f"{name}: {_short(law)}{on}{where and ', '}{where}"


def _on_terms(law: Law, terms: Sequence[str]) -> Prior:
    width = len(terms)

    def each(argument: str) -> Array:
        assert not isinstance(law, Flat)
        numbers: Array = getattr(law, argument)
        if argument in law.labels:
            return numbers[np.ix_(*[_order(argument, law.labels[argument], terms)] * numbers.ndim)]
        if numbers.ndim and len(numbers) != width:
            raise DataError(
                f"The prior {_short(law)} is for {len(numbers)} terms, but it must cover {width}. "
                "Give one value for each term, the intercept included, or one for all."
            )
        if numbers.ndim and any(found != tuple(terms) for found in law.labels.values()):
            raise DataError(
                f"The prior's {argument} has no labels, and its {next(iter(law.labels))} has them "
                f"in another order than the terms ({listed(terms)}). Label both, or neither."
            )
        return np.broadcast_to(numbers, (width, *numbers.shape[1:])).copy()

    df = np.full(width, np.inf)
    match law:
        case Flat():
            return Prior.flat(width)
        case StudentT():
            root, df = np.diag(1 / each("scale")), each("df")
        case Normal() if law.sd is not None:
            root = np.diag(1 / each("sd"))
        case Normal() if law.cov is not None:
            root = np.linalg.inv(np.linalg.cholesky(each("cov")).T).T
        case _:
            raise DataError(
                f"{law!r} is not a prior. Use bl.Normal(0, 2.5), bl.StudentT(7, 0, 2.5), "
                "bl.Flat(), or a dict of those by term."
            )
    return Prior(root, root @ each("mean"), df)


def _marginal(joint: Prior, kept: list[int], dropped: list[int]) -> Prior:
    """In a triangular root with the dropped terms first, the last rows hold the others alone."""
    both = np.column_stack([joint.root[:, dropped + kept], joint.centre])
    corner = np.linalg.qr(both, mode="r")[len(dropped) :, len(dropped) :]
    return Prior(corner[:, :-1], corner[:, -1], np.full(len(kept), np.inf))


def _order(argument: str, labels: Sequence[str], terms: Sequence[str]) -> list[int]:
    """The position of each term among the labels, which must be just the terms."""
    places, known = {label: place for place, label in enumerate(labels)}, set(terms)
    for label in labels:
        if label not in known:
            raise DataError(
                f"The prior names {label!r}, which is not a term ({listed(terms)})."
                f"{did_you_mean(label, terms)}"
            )
    if missing := [term for term in terms if term not in places]:
        raise DataError(
            f"The prior's {argument} has no value for {listed(missing)}. Label every term, or keep "
            f"the default for the rest with a dict of priors: {{{labels[0]!r}: bl.Normal(0, 1)}}."
        )
    return [places[term] for term in terms]


def _short(law: Law) -> str:
    if isinstance(law, Normal) and law.cov is not None:
        return f"Normal with a given {len(law.cov)} x {len(law.cov)} covariance"
    return repr(law)
