"""One ridge regression: its layout in memory, and how it scores, learns and is rebuilt."""
