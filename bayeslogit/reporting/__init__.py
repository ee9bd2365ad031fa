"""Figures and pages. The statistics in them all come from `bayeslogit.analysis`."""
