"""Models given by a matrix and an outcome."""
