"""A model with group terms as HMC's target, in coordinates that make it nearly standard normal.

The unknowns are ``theta``, for the sds and correlations (covariance.py), and ``w``, the
coefficients and the levels' effects (layout.py). likelihood.py reads the rows, through tiles.py and
sums.py, and fits a quadratic stand-in to the loss. elimination.py and sweeps.py factor that into
the map of stages.py, and posterior.py puts these together. target.py adds the maps that the warm-up
learns (maps.py, skew.py, drift.py, soft_floor.py). mode.py and start.py find where to begin.
"""
