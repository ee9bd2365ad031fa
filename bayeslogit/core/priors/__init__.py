"""The priors that users state, the default one, and the one form that they all resolve to."""

from bayeslogit.core.priors.prior import Prior

__all__ = ["Prior"]
