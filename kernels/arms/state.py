"""What `Bandit` keeps. An arm expects the reward

    level + w'[inputs, 1, bumps] + the effects of all features that are not inputs.

Its inputs are the few dozen features that matter most, and its bumps are Gaussians around some of
its own rows. Variances are in units of the rewards' noise, so the rewards' own unit drops out.
"""

from dynucb.kernels.features.reading import Reader
from dynucb.kernels.features.vocabulary import Vocabulary
from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import Floats, Ints, view
from dynucb.kernels.jit.structs import Inside, Struct
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.state.policy import PolicyState

WIDEST, MOST_INPUTS = 96, 64  # features of a regression, and the inputs among them
KNOTS = 10  # of the curve that scales a number
ROWS, PAIRS = 2048, 2**16  # An arm's buffer holds so many rows, with so many features in all.
NUMBERS, INDICATORS, BUMPS, KINDS = range(4)  # The features of one kind share a ridge.
TERM = 4  # words in a `Term`
BUMP_TILE = 16  # bumps that are computed together
EXPANSIONS = 8  # of the row at hand that are kept


class Term(Struct):
    """What one arm knows of the feature in one slot of the vocabulary."""

    key: float  # If it is not the slot's, the term is void.
    input: float  # 1 + its place among the inputs, or 0 if it has an effect instead
    precision: float  # of the effect's rows
    total: float  # and their sum of precision times residual


class Fit(Struct):
    """A choice of features, and a regression on them. A new one replaces it as a whole."""

    n_numbers: int  # The inputs are these, and then indicators.
    n_inputs: int
    n_bumps: int
    dim: int  # features that it goes by. It leaves out the bumps unless they help
    scaling: int  # when its curves were drawn. Fits that agree in this have the same inputs
    n_waiting: int  # latest rows of the buffer that it has learned, but that its sums lack
    is_borrowed: int  # from another arm. Its sums are then too light to give its weights
    first_row: int  # the number of the oldest row in its sums
    kept: float  # the share of them that fading has left since it was made
    level: float
    spread: float  # the inputs' variances, added up
    weight: float  # of all rows in the sums
    loss: float  # their squared errors, and the prior's penalty
    gain: float  # how much of the loss the bumps removed, when it was last solved

    terms: Inside  # a `Term` for each slot
    keys: Inside  # of the inputs. The indicator that a number is present has 0
    absent: Inside  # the value that each input takes if the row lacks it
    flags: Inside  # for a number: 1 + the input that says that it is present, or 0
    knots: Inside  # (KNOTS, MOST_INPUTS)
    slopes: Inside  # the same: the height at the first knot, and then the slope up to each other
    metric: Inside  # each input's weight in a squared distance
    relevance: Inside  # each input's mean squared slope, against that of all
    pulls: Inside  # singles, (n_inputs, padded bumps): 2 metric centre
    offsets: Inside  # singles: -metric'centre^2, for each bump
    sizes: Inside  # for each kind: w' (the prior's shape) w
    freedom: Inside  # and how many of its weights the rows determine
    sums: Inside  # a `Model` of which only the sums count: of all features
    coefficients: Inside
    diagonal: Inside
    lower: Inside  # singles. `factor.py` has their order


class Expansion(Struct):
    """The row at hand, under one scaling."""

    scaling: int
    n_nonzero: int
    n_others: int
    x: Inside  # singles: the inputs, 1, and the bumps that were last asked for
    nonzero: Inside  # ints: the inputs that may not be 0
    others: Inside  # ints: which of the row's features are not inputs


class Arm(Struct):
    fit: Fit
    n_learned: int
    n_rows: int  # the latest of those, which are in the buffer
    evicted: float  # the weight of the rows that have left the buffer, but are in the sums
    count: float  # rows in the sums, faded
    due: float  # rows until the fit is reviewed
    interval: float  # the most that `due` is next set to
    settled: float  # rows since it last changed
    doubt: float  # a variance on top of its own, since another arm has changed
    doubted: float  # rows for which that lasts

    detector: Inside
    starts: Inside  # ints: where each row's features begin, and the last one's end
    rewards: Inside
    weights: Inside
    errors: Inside  # of the prediction that was made just before each row was learned
    pairs: Inside


class BanditState(PolicyState):
    arms: Ints  # for each slot: the address of an `Arm`, or null while it has learned nothing
    n_slots: int
    n_tried: int  # arms that have learned something
    spare: Fit  # where the next fit is built
    vocabulary: Vocabulary
    columns: Floats  # for each group of keys, two sums that give the variance of its effects
    adapts: int
    most_arms: int  # in one decision
    reader: Reader

    loss: float  # of all arms
    total_weight: float
    reward_weight: float  # of the recent rewards of all arms
    reward_mean: float
    reward_variance: float

    has_shares: int  # whether any arm has a floor or a cap
    shares: Floats  # a floor and a cap for each slot
    chances: Floats  # scratch: for each candidate
    order: Floats  # the same

    # The row at hand.
    pairs: Floats
    n_pairs: int
    is_scored: int  # whether the candidates' means and widths are this row's
    slots: Ints  # of its features, or -1
    is_scaled: int
    scaled: Floats  # if so: their values, as effects take them
    expansions: Ints  # addresses
    n_expanded: int
    inputs: Floats  # scratch

    # Scratch of a refit.
    solver: Model
    tile: Floats  # rows
    overlaps: Floats  # the shape of the bumps' prior


@inline
def arm_at(policy: BanditState, slot: int) -> Arm:
    return view(Arm, policy.arms[slot] if slot >= 0 else 0)


@inline
def has_learned(arm: Arm) -> bool:
    return bool(arm) and arm.fit.weight > 0.0


@inline
def term_at(fit: Fit, slot: int) -> Term:
    return view(Term, fit.terms + TERM * slot)


@inline
def sums_of(fit: Fit) -> Model:
    return view(Model, fit.sums)


@inline
def uses_bumps(fit: Fit) -> bool:
    return fit.dim > fit.n_inputs + 1
