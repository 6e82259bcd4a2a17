"""What a policy hands back, and its JSON."""

from dynucb.decisions._decisions import (
    Decision,
    Decisions,
    Interval,
    Prediction,
    Slate,
    choices_of,
    from_parts,
    is_rewarded,
    mark_rewarded,
    name_columns,
    open_choices,
    parts_of,
    pending_from,
    rename,
    serials,
)
