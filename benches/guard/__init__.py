"""Runs the asv suite: against main, over main's history, or once to see that it works."""
