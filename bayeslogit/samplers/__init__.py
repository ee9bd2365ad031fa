"""The samplers. Start with rejection.py, and envelope.py for why its draws are exact."""
