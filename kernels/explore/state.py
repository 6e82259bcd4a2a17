"""An explorer's settings, and the record that each choice leaves."""

from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.random import Random

#: The last kind makes its choices in Python, from scores alone.
FIXED, DECREASING, GRADIENT, THOMPSON, SQUARE, PYTHON = range(6)

#: Where a `Record` has its fields, in floats, and where they end.
INDEX, PROPENSITY, DRAW, EPSILON, CHANCE, REMOVALS, RECORD_HEADER = range(7)


class Record(Struct):
    """What `update` needs to know of a choice. The chosen candidate's features follow it."""

    index: float
    propensity: float  # NaN if it is not known
    draw: float  # which epsilon exponentiated gradient drew, or -1
    epsilon: float  # its value
    chance: float  # its probability at the time
    removals: float  # the policy's count at the time


class Explorer(Struct):
    kind: int
    setting: float  # epsilon, c, scale or gamma, by kind. A negative gamma means 10 sqrt(t)
    samples: int  # draws for an estimate of Thompson's propensity
    estimating: Random  # for those draws, which must not disturb the choices

    # The epsilon kinds all explore at one of `count` rates, each with its chance.
    count: int
    epsilons: Floats
    chances: Floats
    beliefs: Floats  # scratch: the chances, given the slots of a slate so far

    # Exponentiated gradient.
    log_weights: Floats
    weights: Floats
    tau: float
    beta: float
    kappa: float
    low: float
    high: float
