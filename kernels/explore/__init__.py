"""What randomness goes on top: from scores to choices and their propensities."""
