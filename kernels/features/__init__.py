"""Raw rows: from a dict to keys and numbers, and from keys to a bounded set of slots."""
