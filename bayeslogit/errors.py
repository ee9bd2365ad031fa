"""Everything that bayeslogit raises or warns of on purpose."""

import contextlib
import os
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class BayesLogitError(Exception):
    """A problem that the user can act on. The message names the cause and the remedy."""


class DataError(BayesLogitError, ValueError):
    """The data, the formula, the prior or an argument cannot be used as given."""


class SeparationError(BayesLogitError):
    """Some coefficients can grow for ever without making the fit worse."""


class SamplingError(BayesLogitError):
    """The sampler cannot deliver trustworthy draws."""


class BayesLogitWarning(UserWarning):
    """The result is right, but the user should know how it came about."""


def warn(message: str) -> None:
    """Warn at the user's own line."""
    package = os.path.dirname(__file__) + os.sep
    decorators = contextlib.__file__.removesuffix(".py")  # a whole name is not taken for a prefix
    warnings.warn(message, BayesLogitWarning, skip_file_prefixes=(package, decorators))


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def did_you_mean(name: object, names: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space. Empty if no name is close."""
    folded = {other.casefold(): other for other in names}
    near = get_close_matches(str(name).casefold()[:200], folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""
