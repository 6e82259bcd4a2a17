"""A sweep whose users are spread over shards. Each sums its own, and one hub concludes for all."""

from dynucb.kernels.clustering.adapting import apply_verdict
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
def adopt_verdict(policy: Mixed, kept: float, gain: float) -> None:
    """That of another shard's trial. Nothing may be due."""
    apply_verdict(policy, kept, gain)
