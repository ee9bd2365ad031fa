"""Hamiltonian Monte Carlo, with all the chains moving as one matrix product.

kernel.py makes one move on any `Target`, warm_up.py tunes it, and sampler.py runs it until it has
converged. regression.py is the target of a model without group terms, and
groups/ of one with them. force.py and stand_ins.py make the former's gradient cheap.
"""

from bayeslogit.samplers.hmc.sampler import passes, sample

__all__ = ["passes", "sample"]
