"""The families by the names that users and saved fits give them."""

from bayeslogit.core.families.cloglog import Cloglog
from bayeslogit.core.families.family import Family
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.families.probit import Probit
from bayeslogit.errors import DataError, listed

LINKS = {family.link: family for family in (Logit(), Probit(), Cloglog())}


def family_named(link: str) -> Family:
    """The family for a `link=` argument."""
    if not isinstance(link, str) or link not in LINKS:
        raise DataError(f"There is no link {link!r}. Choose from {listed(LINKS)}.")
    return LINKS[link]
