"""Features and rewards on a scale that works, but is probably a mistake. Each is warned of once."""

import math

import numpy as np

from dynucb.engine._model import Model
from dynucb.engine._state import State
from dynucb.notices import warn
from dynucb.validation import LARGEST, FloatArray, check_values

_ENOUGH_REWARDS, _DWARFING = 20, 3.0
#: Rewards up to this size pass unseen. An arm with a model of her own locks in sooner.
_USUAL_PER_ARM, _USUAL = 2.0, 5.0


def check_features(state: State, features: FloatArray, outcome: str = "") -> None:
    """Raise at the first bad number, or else lift the kernels' limit if these pass it."""
    check_peak(state, check_values("features", features, outcome=outcome))


def check_peak(state: State, peak: float) -> None:
    if peak > state.fields.limit:
        warn(
            f"a feature is as large as {peak:.3g}. It will swamp the others and the ridge, as "
            "a raw timestamp does. Scale the features to about 1."
        )
        state.fields.limit = LARGEST


class RewardWatch:
    """An arm that pays more than an untried one's whole bound is never left.

    The fast call declines large rewards until enough have come here to judge by.
    """

    def __init__(self, model: Model) -> None:
        self._state, self._since = model.state, 0
        self._count, self._rewards, self._lengths = 0, 0.0, 0.0
        if model.alpha_has_units:
            model.state.fields.usual_reward = (
                _USUAL_PER_ARM if model.state.index.per == "arm" else _USUAL
            )

    def see(self, features: FloatArray, rewards: FloatArray) -> None:
        """Take note of the rewards of the policy's own choices, before they are learned."""
        fields = self._state.fields
        large = np.abs(rewards) > fields.usual_reward
        if not large.any():
            return
        self._since = self._since if self._count else fields.n_updates
        self._count += int(large.sum())
        self._rewards += rewards[large].sum()
        self._lengths += np.linalg.norm(features[large], axis=1).sum()
        if self._count >= _ENOUGH_REWARDS:
            self._judge(
                self._rewards / max(fields.n_updates + len(rewards) - self._since, self._count)
            )
            fields.usual_reward = LARGEST

    def _judge(self, mean: float) -> None:
        rule = self._state.exploration.rule
        name, worth = "alpha", self._state.fields.alpha * (rule.explorer is None)
        if rule.kind == "thompson":
            name, worth = "Thompson's scale", rule.settings["setting"]
        bound = worth * self._lengths / self._count / math.sqrt(self._state.ridge)
        if worth and mean > max(self._state.fields.usual_reward, _DWARFING * bound):
            warn(
                f"rewards average about {mean:.3g}, which dwarfs {name}={worth:g}, so the policy "
                "may never leave the first arm that pays. Scale the rewards to about 1, or raise "
                f"{name} to about the largest reward."
            )
