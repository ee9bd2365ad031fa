"""Functions of the draws: summaries, predictions, effects and checks."""
