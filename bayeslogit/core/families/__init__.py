"""The likelihoods. Outside this package, code knows only `Family`."""

from bayeslogit.core.families.family import Family
from bayeslogit.core.families.names import family_named

__all__ = ["Family", "family_named"]
