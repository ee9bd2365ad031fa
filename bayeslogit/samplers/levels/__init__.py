"""A yes/no model with a factor of many levels, under a normal prior.

Given the few other coefficients, the levels are independent, and each has a law in one dimension
that quadrature can tabulate. So the whole posterior can be imitated closely enough to propose all
the coefficients at once, independently of the last draw.

arrow.py finds the coordinates in which the levels are independent, and intercepts.py does so for a
group term. laws.py tabulates their laws. sampler.py proposes, and accepts by Metropolis' rule on
the true posterior. Other models with many levels go to HMC, with the target in target.py.
"""

from bayeslogit.samplers.levels.sampler import sample

__all__ = ["sample"]
