"""GOB.Lin (Cesa-Bianchi, Gentile and Zappella, 2013): one ridge regression over all users' weights.

The prior's precision is ridge (I + L) for each feature, where L is the Laplacian of the graph of
friends. The paper inverts that whole matrix. But given her friends' weights, a user with n friends
is a ridge regression of her own:

    P     = (G + ridge (1 + n) I)^-1
    theta = P (b + ridge * the sum of her friends' theta)

Each user publishes her theta, and to `refresh` her is a step of block Gauss-Seidel. The matrix is
positive definite, so the steps converge to the paper's means in any order that reaches everybody.

Widths come from P, as if her friends' weights were known. The paper's covariance lies between P
and (G + ridge (1 + n / 2) I)^-1, which she would have if her friends had no rows or other friends.
"""

from dynucb.kernels.clustering.clusters import exploration
from dynucb.kernels.clustering.friends import (
    Friends,
    degree_of,
    magnitude,
    node_at,
    publish,
    published,
    sum_friends,
)
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, view
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import Model, factor_size
from dynucb.kernels.linalg.posterior import sample_scores
from dynucb.kernels.linalg.products import solve
from dynucb.kernels.linalg.scoring import score_candidates
from dynucb.kernels.linalg.update import update_factor
from dynucb.kernels.models.independent import learn as learn_alone
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import copy_vectors, owner_at, recall
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random

#: A step that moves a user's weights by less than this share of their size has changed nothing.
SETTLED = 2.0**-44


class Gang(PolicyState):
    """An owner's `home` is the number of friends that her model was last solved for."""

    friends: Friends
    steps: int  # how many users are refreshed after each row, besides its own
    cursor: int  # the slot that the sweep over all users refreshed last
    theta: Floats  # scratch: a row


@inline
def ridge_of(policy: Gang, slot: int) -> float:
    return policy.prior.ridge * (1 + degree_of(policy.friends, slot))


@routine
def local_model(policy: Gang, slot: int) -> Model:
    """P and P b, for her present number of friends. It may be `policy.replayed`."""
    ridge, model = ridge_of(policy, slot), policy.replayed
    own = owner_at(policy, slot).model if slot >= 0 else view(Model, 0)
    if own and own.ridge == ridge:
        return own
    if own:
        copy_vectors(model, own, own.size)
        model.ridge = ridge
        refactor(model, policy.work)
        return model
    copy_vectors(model, policy.prior, factor_size(policy.prior))
    model.ridge = ridge
    for j in range(policy.dim):
        model.diagonal[j] = 1.0 / ridge
    for i in range(owner_at(policy, slot).n_rows if slot >= 0 else 0):
        update_factor(model, recall(policy, owner_at(policy, slot), i), policy.work)
    return model


@inline
def find_theta(policy: Gang, slot: int, model: Model) -> None:
    theta, own = view(Vectors, policy.theta), view(Vectors, model.weights)
    sum_friends(policy.friends, slot, policy.theta)
    solve(model, policy.theta, policy.theta, policy.work)
    for p in range(policy.friends.panels):
        theta[p] = own[p] + policy.prior.ridge * theta[p]


@routine
def serving_model(policy: Gang, slot: int) -> Model:
    """P and theta, from what her friends have published by now. It lasts until the next call."""
    model, served = local_model(policy, slot), policy.replayed
    if not degree_of(policy.friends, slot):
        return model
    find_theta(policy, slot, model)
    copy_vectors(served, model, factor_size(model))
    for p in range(policy.friends.panels):
        view(Vectors, served.weights)[p] = view(Vectors, policy.theta)[p]
    return served


@routine
def score(policy: Gang, candidates: Candidates) -> None:
    model = serving_model(policy, candidates.user)
    score_candidates(model, candidates, exploration(policy), policy.work)


@routine
def sample(policy: Gang, candidates: Candidates, scale: float, random: Random) -> None:
    sample_scores(serving_model(policy, candidates.user), candidates, scale, random, policy.work)


@routine
def refresh(policy: Gang, slot: int) -> bool:
    """Publish her theta, and return whether it moved. One without friends publishes zeros."""
    graph, theta = policy.friends, view(Vectors, policy.theta)
    owner, degree = owner_at(policy, slot), node_at(graph, slot).degree
    if owner.model and owner.model.ridge != ridge_of(policy, slot):  # Her friends have changed.
        owner.model.ridge, owner.home = ridge_of(policy, slot), degree
        refactor(owner.model, policy.work)
    if degree and owner.n_rows:
        find_theta(policy, slot, local_model(policy, slot))
    else:
        sum_friends(graph, slot, policy.theta)
        for p in range(graph.panels):
            theta[p] = theta[p] * (1.0 / (1 + degree))
    change = publish(graph, slot, policy.theta)
    return change > SETTLED * magnitude(graph, published(graph, slot))


@routine
def sweep(policy: Gang, steps: int) -> bool:
    """Refresh so many users in turn. Stop early, and return True, once all have stayed still."""
    size, still = policy.friends.size, 0
    for _ in range(steps):
        if still >= size:
            break
        policy.cursor = policy.cursor + 1 if policy.cursor + 1 < size else 0
        still = 0 if refresh(policy, policy.cursor) else still + 1
    return still >= size


@routine
def learn(policy: Gang, slot: int) -> None:
    """Add the row to its user. Refresh her, then friends for up to half the steps, then others."""
    learn_alone(policy, slot)
    near = min(degree_of(policy.friends, slot), policy.steps // 2)
    if degree_of(policy.friends, slot):
        refresh(policy, slot)
        link = node_at(policy.friends, slot).first
        for _ in range(near):
            refresh(policy, link.friend)
            link = link.following
    sweep(policy, policy.steps - near)


@entry
def catch_up(policy: Gang, slots: Ints, count: int, steps: int) -> bool:
    """Refresh the users in `slots`, who have nodes, and then `sweep`."""
    for i in range(count):
        refresh(policy, slots[i])
    return sweep(policy, steps)


@entry
def restore_ridges(policy: Gang) -> None:
    """Give models that were loaded the ridges that they were solved for."""
    for slot in range(policy.owners.used):
        owner = owner_at(policy, slot)
        if owner.model:
            owner.model.ridge = policy.prior.ridge * (1 + owner.home)
