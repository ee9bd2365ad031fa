"""Check what the user asks of a sampler: its name, the number of draws and the seed."""

from numbers import Integral

import numpy as np

from bayeslogit.errors import DataError

SAMPLERS = ("auto", "ancestral", "rejection", "hmc", "nuts")
MOST_NUMBERS = 250_000_000  # draws times coefficients: 2 GB


def check_sampler(sampler: str, proposals: int | None) -> None:
    if sampler not in SAMPLERS:
        raise DataError(f"There is no sampler {sampler!r}. Choose from {', '.join(SAMPLERS)}.")
    if proposals is not None and sampler not in ("ancestral", "rejection"):
        raise DataError("proposals= needs sampler='ancestral' or 'rejection'. Use draws= instead.")


def check_count(name: str, count: int, width: int) -> None:
    """Refuse a number of draws or proposals, of `width` coefficients each, that cannot be made."""
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise DataError(f"{name} must be a whole number, 1 or more, not {count!r}.")
    if count > (most := MOST_NUMBERS // width):
        raise DataError(
            f"{count:,} {name} of {width:,} coefficients could take more than 2 GB "
            f"of memory. Ask for at most {most:,}."
        )


def generator(seed: int | None) -> np.random.Generator:
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise DataError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return np.random.default_rng(seed)
