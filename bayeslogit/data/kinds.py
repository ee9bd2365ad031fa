"""The kind of outcome that the user's keywords ask for, and what has no meaning for it."""

from collections.abc import Mapping

from bayeslogit.core.families import family_named
from bayeslogit.errors import DataError, did_you_mean, listed

FAMILIES = ("binomial", "ordinal", "multinomial")

_NO_SANDWICH = "the design-based covariance is made only for a yes/no outcome without strata="
_ONE_LEVEL = f"{_NO_SANDWICH}. Fit one level against the rest as a yes/no outcome"
_LEVELS = {
    "sampling_weights": _ONE_LEVEL,
    "cluster": _ONE_LEVEL,
    "trials": "the outcome names a level and counts no events. Give each level's count a row of "
    "its own, with weights=",
    "event": "no one level is the event. Give the levels' order, or the reference first, as "
    "levels=",
    "strata": "matched sets need a yes/no outcome. For a choice among alternatives, give each "
    "alternative a row, mark the chosen one, and leave out family=",
}
_REFUSED = {
    "binomial": {
        "levels": "a yes/no outcome has just an event, which event= names. For several levels, add "
        'family="ordinal" or family="multinomial"'
    },
    "ordinal": _LEVELS
    | {"cluster": f"{_NO_SANDWICH}. Model the clusters with a group term, such as (1 | site)"},
    "multinomial": _LEVELS
    | {"offset": "each level has log odds of its own, and one offset cannot say which it moves"},
    "matched": {
        "levels": "matched sets have a yes/no outcome. Name its event with event=",
        "sampling_weights": "a set's rows are compared with each other, and have no weights of "
        "their own. Leave it out",
        "cluster": "the sets are the independent units already. Leave it out",
        "power_weights": "a set's likelihood is no product over its rows, so a row's share has no "
        "power. Whole counts of identical rows can be given as weights=",
    },
}


def kind_of(keywords: Mapping[str, object]) -> str:
    """One of the `FAMILIES`, or "matched". Keywords that were not given are None or absent."""
    family = keywords["family"]
    if not isinstance(family, str) or family not in FAMILIES:
        hint = did_you_mean(family, FAMILIES)
        raise DataError(f"There is no family {family!r}. Choose from {listed(FAMILIES)}.{hint}")
    kind = "matched" if family == "binomial" and keywords.get("strata") is not None else family
    for keyword, reason in _REFUSED[kind].items():
        if keywords.get(keyword) is not None:
            raise DataError(f"{keyword}= cannot be used with {asked_for(kind)}: {reason}.")
    family_named(keywords["link"], kind)
    return kind


def asked_for(kind: str) -> str:
    """The keyword that gives this kind, for a message."""
    return "strata=" if kind == "matched" else f'family="{kind}"'


def refuse_groups(kind: str, term: str) -> None:
    """Refuse a group term where it cannot be fitted."""
    reasons = {
        "multinomial": "each level would need effects of its own. Put the groups in the formula as "
        'a factor, or use family="ordinal" if the levels have an order',
        "matched": "whatever a set's rows share is conditioned away already. Leave it out",
    }
    if kind in reasons:
        raise DataError(
            f"The group term {term} cannot be used with {asked_for(kind)}: {reasons[kind]}."
        )
