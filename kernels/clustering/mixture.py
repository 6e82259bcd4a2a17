"""Overlapping clusters of users, and a user's membership of them.

Centre 0 is everybody's. Centres 1 to `count` are the clusters', of which there are none or at least
two. With her message (A, h), a user's fit to a centre m is h'm - m'A m / 2, and her membership of a
cluster is proportional to size * exp(fit / noise^2).
"""

import math

from dynucb.kernels.clustering.pooling import Pooled, apply_scales
from dynucb.kernels.effects.shrinkage import Shrinkage
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import load_first
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, view
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import Model, factor_size
from dynucb.kernels.linalg.sums import clear_sums, scale_sums
from dynucb.kernels.linalg.tiles import score_tiles
from dynucb.kernels.linalg.update import update_model, write_row
from dynucb.kernels.monitors.outliers import Jumps
from dynucb.kernels.monitors.trial import Trial
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import Owner, copy_vectors, held

MOST_CLUSTERS = 39  # With everybody's, the centres fill whole tiles.
NEGLIGIBLE = 12.0  # A membership below exp(-this) of the highest is 0.


class Fit(Struct):
    """The scalars that are learned, apart from the ridge and the noise. All are saved."""

    trust: float  # from 0 to 1: how far a user's centre lies from everybody's toward her clusters'
    # Fading sums over rows of d e, d^2 and (d e)^2. Here e is the error of predicting a row from
    # everybody's centre, and d is what her clusters would have added to that prediction.
    agreement: float
    boldness: float
    doubt: float
    mass: float  # how much of an observation the mean row counts as, after weights and decay
    freshness: float  # the mean of what decay has left of each row, weighted by their masses
    length: float  # the mean |x|^2
    power: float  # the mean r^2

    # The sweep in progress. Each user counts by her influence.
    credit: float  # visits that are due
    rows: float
    lengths: float
    powers: float
    unexplained: float  # the sum of R - w'b
    explained: float  # the sum of the fits to everybody's centre
    explained_by_clusters: float


class Tally(Struct):
    """More of the sweep in progress: sums over users, each by her influence. All are saved."""

    users: float  # whatever their influence
    determined: float  # trace(A) / ridge
    information: float  # trace(A^2)
    offsets: float  # |theta - m|^2, for everybody's centre
    offsets_by_clusters: float
    ambiguity: float  # her rows, times the variance of the centre under her membership
    is_partial: float  # 1 if the sweep began in a release that did not keep these


class Watch(Struct):
    """What following a changing world takes, besides detectors and a trial. All are saved."""

    mean: float  # of recent predictions
    variance: float
    forgotten: float  # rows
    log_kept: float  # the sum of the logarithms of all factors on the evidence
    log_gain: float  # and of those on its rewards
    # The last such factors, which are still due in the slots that the sweep has yet to visit.
    kept: float
    gain: float


class Mixed(Pooled):
    """`prior` has the present ridge. Users' own factors are not kept up: the ridge keeps moving.

    Users' rows and sums are in the features' own units. All else is in those of `scales`.
    """

    fit: Fit
    usual_rows: float  # of a user, or 0 before the first sweep
    jumps: Jumps
    extra_reach: float  # The surprise in this row is believed up to 1 + this times the usual reach.

    adapts: int
    watch: Watch
    detectors: Floats  # one for the level of the errors, and one for their slope
    trial: Trial
    is_shard: int  # whether the trial is part of one that a hub judges

    has_many_items: int  # whether `priors.py` applies
    crowding: float  # 0, or for random directions how far items outnumber them
    of_items: Shrinkage  # that of the items' effects, or null

    has_one_unit: int  # whether the columns are known to share a unit, so that no scale moves
    units: Floats  # a row: each column's root mean square where it is not 0, or 0 if unknown
    entries: Floats  # a row: the mass of the rows in which each column is not 0, and then of all

    count: int  # clusters
    centres: Floats  # a row of dim floats for each
    sizes: Floats  # users
    squares: Floats  # |m|^2
    probe: Candidates  # the centres, as candidates

    # The sweep in progress: for each centre, two models whose sums it adds to.
    cursor: int
    end: int
    n_slots: int  # no slot from this one on has been learned from
    waits: int  # whether it stops at its end, to be added to those of other shards
    messages: Ints  # (A, h)
    scatters: Ints  # [g 1][g 1]', where g = h - A m
    tally: Tally
    column_squares: Floats  # a row: the sum of each column's x^2
    pulls: Floats  # scratch: a row [g 1] for each centre

    # What `meet` has worked out.
    met: int  # for the user in this slot, or -1
    own: Model
    fits: Floats
    shares: Floats  # her membership of each cluster, and 1 for everybody
    centre: Floats  # scratch
    nobody: Owner  # stands for a stranger


@inline
def centre_of(policy: Mixed, k: int) -> Floats:
    return policy.centres + k * policy.dim


@inline
def messages_of(policy: Mixed, k: int) -> Model:
    return view(Model, policy.messages[k])


@inline
def scatter_of(policy: Mixed, k: int) -> Model:
    return view(Model, policy.scatters[k])


@inline
def stray_share(fit: Fit) -> float:
    """Decay scales a row by c, but its noise by c^2, so sums stray less than their size implies.

    Steady decay halves their variance. Anything stronger is meant to lead back to the prior.
    """
    return max(fit.freshness, 0.5)


@inline
def stray_variance(policy: Mixed) -> float:
    """What stands for noise^2 in judging whether users differ."""
    return stray_share(policy.fit) * policy.noise**2


@inline
def recent_rows(policy: Mixed) -> float:
    """The rows that have been learned, less those that a change has made it forget."""
    return policy.n_updates - policy.watch.forgotten


@inline
def is_fading(policy: Mixed) -> bool:
    """Whether this sweep carries a change to the users."""
    return policy.watch.kept != 1.0 or policy.watch.gain != 1.0


@inline
def is_due(policy: Mixed, slot: int) -> bool:
    """Whether a change has yet to reach the evidence in this slot."""
    return is_fading(policy) and policy.cursor <= slot < policy.end


@inline
def solve_user(policy: Mixed, user: Owner, kept: float, gain: float) -> None:
    """Make `policy.own` her whole model, under the present ridge and scales."""
    own, dim, row = policy.own, policy.dim, policy.held_row
    if user.model:
        write_row(row, policy.scales, dim, gain, 1.0)
        scale_sums(own, user.model, row, kept)
        own.ridge = policy.prior.ridge
        refactor(own, policy.work)
    else:
        clear_sums(own)
        copy_vectors(own, policy.prior, factor_size(own))
        for i in range(user.n_rows):
            source = held(policy, user, i)
            write_row(row, source, dim, gain * source[dim], math.sqrt(kept))
            apply_scales(policy, row)
            update_model(own, row, policy.work)


@routine
def meet(policy: Mixed, user: Owner, kept: float, gain: float) -> None:
    """Work out her model, her fits and her memberships.

    Her evidence counts `kept` times, and her rewards are multiplied by `gain`.
    """
    solve_user(policy, user, kept, gain)
    probe, ridge, fits, shares = policy.probe, policy.prior.ridge, policy.fits, policy.shares
    probe.count, policy.met = policy.count + 1, -1
    score_tiles(policy.own, probe, 0.0, math.nan, policy.work)
    best, total, precision = -math.inf, 0.0, ridge / stray_variance(policy)
    for k in range(probe.count):
        fit = probe.means[k] - 0.5 * (policy.squares[k] - ridge * probe.widths[k] ** 2)
        fits[k], shares[k] = ridge * fit, precision * fit
        best = max(best, shares[k]) if k else best
    shares[0] = 1.0
    for k in range(1, probe.count):
        behind = best - shares[k]
        shares[k] = 0.0 if behind > NEGLIGIBLE else policy.sizes[k] * math.exp(-behind)
        total += shares[k]
    for k in range(1, probe.count):
        shares[k] /= total


@routine
def blend_centres(policy: Mixed, trust: float) -> Floats:
    """(1 - trust) times everybody's centre, plus trust times the mean of her clusters'."""
    dim = policy.dim
    for j in range(0, dim, LANES):
        total = (1.0 - trust) * load_first(policy.centres + j, dim - j)
        for k in range(1, policy.count + 1):
            total += trust * policy.shares[k] * load_first(centre_of(policy, k) + j, dim - j)
        view(Vectors, policy.centre + j)[0] = total
    return policy.centre
