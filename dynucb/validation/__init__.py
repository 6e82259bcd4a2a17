"""Users' numbers, ids and settings: brought into one form, or refused with the cause."""

from dynucb.validation._arrays import (
    LARGEST,
    FloatArray,
    IntArray,
    as_chances,
    as_floats,
    check_values,
    is_sparse,
    refuse_masked,
)
from dynucb.validation._ids import (
    Coded,
    Id,
    IdLike,
    IdsLike,
    Lookup,
    as_distinct_ids,
    as_id,
    as_ids,
    encode,
    id_array,
    stable_hash,
)
from dynucb.validation._messages import shown
from dynucb.validation._pairs import Pairs, distinct_edges, read_pairs
from dynucb.validation._settings import (
    flag,
    inner_share,
    one_of,
    optional_seed,
    positive_number,
    real_number,
    whole_number,
)
