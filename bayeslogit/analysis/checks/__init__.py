"""Whether to believe it: cross-validation, calibration, simulation and the prior's influence."""
