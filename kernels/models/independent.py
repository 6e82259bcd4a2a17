"""LinUCB with a model for each user, or with one owner who stands for them all."""

from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.offer import Offer
from dynucb.kernels.owners import add_row, keep_row, own_model, owner_at, prepare
from dynucb.kernels.policy import Policy
from dynucb.kernels.random import Random
from dynucb.kernels.ridge.layout import Model
from dynucb.kernels.ridge.posterior import sample_scores
from dynucb.kernels.ridge.scoring import score_candidates


@inline
def serving_model(policy: Policy, user: int) -> Model:
    return policy.prior if user < 0 else own_model(policy, owner_at(policy, user))


@routine
def score(policy: Policy, offer: Offer) -> None:
    score_candidates(serving_model(policy, offer.user), offer, policy.alpha, policy.work)


@routine
def sample(policy: Policy, offer: Offer, scale: float, random: Random) -> None:
    sample_scores(serving_model(policy, offer.user), offer, scale, random, policy.work)


@routine
def learn(policy: Policy, slot: int) -> None:
    """Add the row to its owner, and to nobody else."""
    owner = owner_at(policy, slot)
    if owner.model or owner.n_rows >= policy.compact_rows:
        add_row(policy, owner, prepare(policy, owner))
    else:
        keep_row(policy, owner)
