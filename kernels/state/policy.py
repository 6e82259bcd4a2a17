"""The state that every policy has, and what a model must supply."""

from collections.abc import Callable

from dynucb.kernels.explore.state import Explorer
from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import Floats, Ints
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random
from dynucb.kernels.state.table import Table


class PolicyState(Struct):
    """A model adds its own fields in a subclass. The drivers see only these."""

    #: Write each candidate's mean, width and score.
    score: Callable[["PolicyState", Candidates], None]
    #: Write scores from one draw of the posterior, its spread multiplied by the float.
    sample: Callable[["PolicyState", Candidates, float, Random], None]
    #: Learn `row` for the owner in the given slot.
    learn: Callable[["PolicyState", int], None]
    #: `estimate_propensities`, which is compiled only for an explorer that needs it.
    estimate: Callable[["PolicyState", Floats, int], None]
    #: A stranger's first cluster from her id as a Python object, or -1. See `can_place`.
    place: Callable[["PolicyState", Ints], int]

    dim: int
    alpha: float
    n_updates: int
    ceiling: float  # no feature, reward or weight may pass this magnitude
    limit: float  # features beyond this one go back to Python
    least_reward: float
    most_reward: float
    usual_reward: float  # and so do rewards beyond this one
    removals: int  # how many arms have been removed, which dates each decision
    explorer: Explorer
    random: Random

    owners: Table  # of `Owner`: users, or arms, or the one owner of a shared model
    per_user: int  # whether owners are users
    per_arm: int  # or arms
    reads_arms: int  # whether the model is told its candidates' slots, as owners or as items
    places_strangers: int  # whether a stranger's first cluster depends on her id
    can_place: int  # and whether `place` is there to tell it
    salt: int  # of the hash of her id
    compact_rows: int  # an owner with no more rows than this holds them in place of a model
    models: Table  # of `Model`
    rounded: Floats  # a `Rounded` for each of the first owners, if they are arms
    n_rounded: int
    margin: int  # the most models that one row can take, besides its owner's
    cramped: int  # set by a model that needs other memory before it learns again

    prior: Model  # has seen nothing
    replayed: Model  # scratch, for an owner who has no model
    row: Floats  # the row being learned, sqrt(weight) [x r 0 ...]
    weight: float  # its weight
    item: int  # and the slot of its item, or -1. Only a model that has items may read it
    held_row: Floats  # scratch of the same size
    work: Floats  # any kernel may overwrite it
    candidates: Candidates
    record: Floats  # of the one decision that is being made


@inline
def has_room(policy: PolicyState, rows: int) -> bool:
    """Whether that many rows of one round can be learned with the memory at hand."""
    return policy.models.spare >= rows + policy.margin and not policy.cramped
