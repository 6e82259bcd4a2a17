"""Exponentiated gradient (Li et al., KDD 2010): learn which rate of exploration pays.

log w_k += tau * (c * [k = j] + beta) / p_k
p_k      = (1 - kappa) * softmax(log w)_k + kappa / J
"""

import math

from dynucb.kernels.explore.state import GRADIENT, Explorer, Record
from dynucb.kernels.jit.compiling import entry, inline, routine

#: Log weights are shifted down when one passes this, long before its exponential overflows.
CEILING = 64.0


@inline
def refresh_weights(explorer: Explorer) -> None:
    highest = explorer.log_weights[0]
    for k in range(explorer.count):
        highest = max(highest, explorer.log_weights[k])
    for k in range(explorer.count):
        explorer.log_weights[k] -= highest if highest > CEILING else 0.0
        explorer.weights[k] = math.exp(explorer.log_weights[k])


@routine
def refresh_chances(explorer: Explorer) -> None:
    total = 0.0
    for k in range(explorer.count):
        total += explorer.weights[k]
    scale, floor = (1.0 - explorer.kappa) / total, explorer.kappa / explorer.count
    for k in range(explorer.count):
        explorer.chances[k] = scale * explorer.weights[k] + floor


@routine
def reinforce(explorer: Explorer, record: Record, reward: float) -> None:
    """Credit the rate that was drawn, if it is one of this explorer's."""
    if not 0 <= record.draw < explorer.count:
        return
    j = int(record.draw)
    c = min(max((reward - explorer.low) / (explorer.high - explorer.low), 0.0), 1.0)
    if explorer.epsilons[j] != record.epsilon or c + explorer.beta == 0.0:
        return
    explorer.log_weights[j] += explorer.tau * (c + explorer.beta) / record.chance
    if explorer.beta == 0.0 and explorer.log_weights[j] <= CEILING:
        explorer.weights[j] = math.exp(explorer.log_weights[j])
    else:
        for k in range(explorer.count):
            if k != j:
                explorer.log_weights[k] += explorer.tau * explorer.beta / explorer.chances[k]
        refresh_weights(explorer)
    refresh_chances(explorer)


@inline
def give_feedback(explorer: Explorer, record: Record, reward: float) -> None:
    """Tell the explorer what a decision paid. For a slate, that is its mean reward."""
    if explorer.kind == GRADIENT:
        reinforce(explorer, record, reward)


@entry
def refresh(explorer: Explorer) -> None:
    """Derive the weights and the chances from the log weights."""
    refresh_weights(explorer)
    refresh_chances(explorer)
