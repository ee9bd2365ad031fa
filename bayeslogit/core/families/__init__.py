"""The likelihoods. Outside this package, code knows only `Family` and `LossFunction`."""

from bayeslogit.core.families.family import Family
from bayeslogit.core.families.loss_function import LossFunction
from bayeslogit.core.families.names import family_named

__all__ = ["Family", "LossFunction", "family_named"]
