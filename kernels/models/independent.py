"""LinUCB with a model for each user, or with one owner who stands for them all."""

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.linalg.posterior import sample_scores
from dynucb.kernels.linalg.scoring import score_candidates
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import add_row, keep_row, own_model, owner_at, prepare
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random


@inline
def serving_model(policy: PolicyState, user: int) -> Model:
    return policy.prior if user < 0 else own_model(policy, owner_at(policy, user))


@routine
def score(policy: PolicyState, candidates: Candidates) -> None:
    score_candidates(serving_model(policy, candidates.user), candidates, policy.alpha, policy.work)


@routine
def sample(policy: PolicyState, candidates: Candidates, scale: float, random: Random) -> None:
    sample_scores(serving_model(policy, candidates.user), candidates, scale, random, policy.work)


@routine
def learn(policy: PolicyState, slot: int) -> None:
    """Add the row to its owner, and to nobody else."""
    owner = owner_at(policy, slot)
    if owner.model or owner.n_rows >= policy.compact_rows:
        add_row(policy, owner, prepare(policy, owner))
    else:
        keep_row(policy, owner)
