"""A sweep and a trial over shards. Each shard sums its own part, and one hub concludes for all."""

from dynucb.kernels.clustering.adapting import apply_verdict, review
from dynucb.kernels.clustering.mixture import Mixed
from dynucb.kernels.clustering.refitting import advance, conclude, start_sweep
from dynucb.kernels.jit.compiling import entry


@entry
def sweep_to(policy: Mixed, share: float) -> None:
    """Go on until this share of a shard's sweep is done. A whole one takes in its newcomers too."""
    while policy.cursor < min(share, 1.0) * policy.end:
        advance(policy)
    if share >= 1.0:
        policy.watch.kept = policy.watch.gain = 1.0  # No change is due to a newcomer.
        policy.end = policy.n_slots
        while not advance(policy):
            pass


@entry
def conclude_sweep(policy: Mixed) -> None:
    """From the sums of all shards, which Python has written."""
    conclude(policy)
    start_sweep(policy)


@entry
def judge_trial(policy: Mixed) -> None:
    """From the sums of all shards, likewise."""
    review(policy)


@entry
def adopt_verdict(policy: Mixed, kept: float, gain: float) -> None:
    """The hub's. Nothing may be due."""
    apply_verdict(policy, kept, gain)
