"""Point estimates, their errors, and whether they exist. Start with irls.py."""
