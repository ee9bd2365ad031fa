"""The families by the names that users and saved fits give them."""

from collections.abc import Sequence

from bayeslogit.core.families.cloglog import Cloglog
from bayeslogit.core.families.family import Family
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.families.matched import Matched
from bayeslogit.core.families.multinomial import Multinomial
from bayeslogit.core.families.ordinal import Ordinal
from bayeslogit.core.families.probit import Probit
from bayeslogit.errors import DataError, listed

LINKS = {family.link: family for family in (Logit(), Probit(), Cloglog())}


def family_named(
    link: object,
    kind: str = "binomial",
    levels: Sequence[str] = (),
    empty: Sequence[str] = (),
) -> Family:
    """The family of an `Outcome.kind`. `empty` are those of its `levels` that have no cases."""
    if not isinstance(link, str) or link not in LINKS:
        raise DataError(f"There is no link {link!r}. Choose from {listed(LINKS)}.")
    if kind in ("multinomial", "matched") and link != "logit":
        raise DataError(f"A {kind} model has only the logit link. Leave out link=.")
    if kind == "ordinal":
        return Ordinal(LINKS[link], levels, empty)
    if kind == "multinomial":
        return Multinomial(levels)
    return Matched() if kind == "matched" else LINKS[link]
