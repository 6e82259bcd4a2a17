"""From what users describe their candidates with, to a table of numbers."""

from dynucb.features._frames import Columns, column_order, read_features
