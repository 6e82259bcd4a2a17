"""A catalogue in few bytes, and the scan that finds its best items exactly."""
