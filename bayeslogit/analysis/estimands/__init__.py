"""What the posterior says: summaries, predictions, effects and doses."""
