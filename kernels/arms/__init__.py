"""`Bandit`'s arms: each is a regression on raw rows, which chooses its own features and ridges."""
