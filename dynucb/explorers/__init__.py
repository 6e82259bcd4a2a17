"""What randomness goes on top of a model."""
