"""Users' values, as they appear in messages."""

import math

_MOST_BITS = 256


def shown(value: object) -> str:
    """`repr`, but it never fails, as it does for an int with more digits than Python will write."""
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        return f"about {'-' * (value < 0)}10**{round(math.log10(abs(value)))}"
    try:
        return repr(value)
    except ValueError:
        return f"a {type(value).__name__} that holds a number too long to show"
