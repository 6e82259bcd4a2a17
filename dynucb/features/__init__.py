"""From what users describe their candidates with, to a table of numbers."""
