"""Exact draws by rejection. Start with sampler.py, which is the whole algorithm."""

from bayeslogit.samplers.rejection.sampler import UnaffordableError, sample

__all__ = ["UnaffordableError", "sample"]
