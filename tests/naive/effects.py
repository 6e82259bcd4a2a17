"""AutoUCB's item effects and friends, with plain sums and a set of friends for each user.

The centres, the ridge and the other settings come from a copy of the policy, which is taught the
same rows. `Fit` checks those. No reward may be so wild that it is clipped.
"""

import copy
import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

import dynucb
from tests.naive import change
from tests.naive.pooled import Pooled
from tests.naive.refitting import Fit

STRENGTHS = np.append(2.0 ** np.arange(-2, 13), np.inf)


class Shrinkage:
    def __init__(self, first):
        self.best, self.losses, self.trials = first, np.zeros(len(STRENGTHS)), 0

    def learn(self, total, weight, target, precision):
        self.trials += 1
        errors = (target - total / (weight + STRENGTHS)) ** 2 - target**2
        self.losses = (1 - 1 / self.trials) * self.losses + precision * errors
        if self.losses.min() < self.losses[self.best == STRENGTHS].item():
            self.best = STRENGTHS[self.losses.argmin()]


@dataclass
class Item:
    total: float = 0.0
    weight: float = 0.0
    has_changed: bool = False
    detector: np.ndarray = field(default_factory=lambda: np.zeros(8))


class AutoUCBWithEffects(Pooled):
    def __init__(self, n_features, *, policy, item_effects, friends, alpha, adapt):
        super().__init__(n_features, alpha=alpha)
        self.guide, self.has_items, self.adapt = copy.deepcopy(policy), item_effects, adapt
        self.items, self.item_fit, self.friend_fit = {}, Shrinkage(16.0), Shrinkage(2.0)
        self.friends, self.published = defaultdict(set), {}
        self.add_friends([] if friends is None else friends.tolist())

    def effect(self, arm):
        """Its mean, and its squared error over noise^2 if effects have the variance 1 / k."""
        item, k = self.items.get(arm, Item()), self.item_fit.best
        k = min(k, 2) if item.has_changed else k
        if not self.has_items or k == np.inf:
            return 0.0, 0.0
        return item.total / (item.weight + 2 * k), (item.weight + 4 * k) / (
            item.weight + 2 * k
        ) ** 2

    def pull(self, fit, user):
        """Her centre; and the sums over her friends of s (their weights - her centre), and of s."""
        centre = fit.centre(fit.scaled(self.evidence(user)), fit.trust)
        heard = [self.published[friend] for friend in self.friends[user] & self.published.keys()]
        gaps = [s * (fit.centres[0] + offset / fit.scales - centre) for s, offset in heard]
        return centre, sum(gaps, 0 * centre), sum(s for s, _ in heard)

    def prior(self, fit, user):
        centre, pull, known = self.pull(fit, user)
        return centre + pull / (known + self.friend_fit.best / 2)

    def moments(self, features, user, arms, is_calibrated):
        fit, x, rows = self.fit, np.asarray(features, float), self.evidence(user)
        taste = fit.scales * fit.taste(fit.scaled(rows), self.prior(fit, user))
        covariance = fit.belief(rows, is_calibrated * fit.excess)[1]
        effects, variances = np.transpose([self.effect(arm) for arm in arms or range(len(x))])
        return x @ taste + effects, x @ covariance @ x.T + fit.noise**2 * np.diag(variances)

    def posterior(self, features, user=None, arms=None):
        return self.moments(features, user, arms, False)

    def predict(self, features, user=None, arms=None):
        mean, covariance = self.moments(features, user, arms, True)
        width = np.sqrt(np.diag(covariance))
        return dynucb.Prediction(mean, width, mean + self.alpha * width)

    def standing(self, fit, user):
        """Whether she is believed at all, and the weight of her next row for items and friends."""
        home = fit.homes[self.slots[user]] if user in self.slots else 0
        if home > fit.n_updates + 3 * min(fit.n_slots // 3, 256):
            return False, 0.0
        rows = len(self.evidence(user))
        return True, min(10 * fit.usual_rows / rows, 1) if rows and fit.usual_rows else 1.0

    def publish(self, fit, user, prior):
        if self.friends[user]:
            z = fit.scaled(self.evidence(user))
            rows = self.standing(fit, user)[0] * (z[:, :-1] ** 2).sum() / fit.length
            offset = fit.taste(z, prior) - fit.centres[0]
            self.published[user] = rows / (rows + 10), fit.scales * offset

    def republish(self, users):
        fit = self.fit
        for user in users:
            self.publish(fit, user, self.prior(fit, user))

    def look(self):
        """Read the guide's settings, and its users in the order of their slots."""
        header, arrays, _ = self.guide.__getstate__()
        self.fit, self.slots = (
            Fit(self.guide),
            dict(zip(header["ids"], arrays["slots"], strict=True)),
        )

    def watch(self, item, error, deviation, noise):
        item.detector, shift = change.observe(item.detector, [error / (noise * deviation)])
        item.detector = (item.detector * np.tile([1, 1, 1, 0], 2)).astype(np.float32)
        if shift and item.weight:
            kept = 1 / (1 + item.weight * (shift * deviation) ** 2)
            item.total, item.weight, item.has_changed = kept * item.total, kept * item.weight, True

    def learn(self, x, reward, user=None, arm=None, weight=1.0):
        if not weight:
            return
        fit = self.fit
        z, scaled, influence = (
            fit.scaled(self.evidence(user)),
            fit.scales * x,
            self.standing(fit, user)[1],
        )
        (centre, pull, known), prior = self.pull(fit, user), self.prior(fit, user)
        variance = scaled @ sum(fit.covariances(z)) @ scaled
        residual, (effect, doubt) = reward - scaled @ fit.taste(z, prior), self.effect(arm)
        if self.has_items:
            item = self.items.setdefault(arm, Item())
        if self.has_items and influence and not (fit.trial.length and fit.trial.rows < 40):
            noise = 1 / (influence * weight)
            if self.adapt:
                self.watch(item, residual - effect, math.sqrt(noise + variance + doubt), fit.noise)
            precision = 1 / (noise + 3 * variance)
            if item.weight and not item.has_changed:
                self.item_fit.learn(item.total, item.weight, residual, precision)
            item.total, item.weight = item.total + precision * residual, item.weight + precision
        friend_fit = self.friend_fit
        rests = friend_fit.best == np.inf and friend_fit.trials >= 15_000 and fit.n_updates % 4
        if known and influence and not rests:
            alone = scaled @ fit.taste(z, centre)
            pulled = scaled @ fit.taste(z, centre + pull) - alone
            target = reward - effect - alone
            self.friend_fit.learn(pulled, known, target, influence / (1 / weight + variance))
            clear, least = 4 * fit.noise**2, friend_fit.losses.min()
            if friend_fit.trials >= 15_000:
                friend_fit.best = np.inf if least > -clear else friend_fit.best
            elif friend_fit.losses[STRENGTHS == 8].item() < least + clear:
                friend_fit.best = min(friend_fit.best, 8.0)
        super().learn(x, reward - effect, user, arm, weight)
        if not rests:
            self.publish(fit, user, prior)

        self.guide.learn([x], [reward], users=[user], arms=[arm], weights=[weight])
        self.look()
        after = self.fit
        logs = after.watch.log_kept - fit.watch.log_kept, after.watch.log_gain - fit.watch.log_gain
        self.fade(*np.exp(logs))
        if after.cursor > fit.cursor and self.friend_fit.best <= 8:
            self.republish([u for u, slot in self.slots.items() if slot == after.cursor - 1])

    def fade(self, kept, gain):
        for rows in self.rows.values():
            rows[:] = [r._replace(weight=kept * r.weight, reward=gain * r.reward) for r in rows]
        for item in self.items.values():
            item.total, item.weight = kept * gain * item.total, kept * item.weight
        self.published = {u: (kept * s, gain * offset) for u, (s, offset) in self.published.items()}
        for shrinkage in self.item_fit, self.friend_fit:
            shrinkage.losses = kept * gain**2 * shrinkage.losses

    def decay(self, factor):
        self.guide.decay(factor)
        self.look()
        self.fade(factor, 1.0)
        self.republish(2 * [*self.slots])

    def add_friends(self, pairs):
        self.guide.add_friends(pairs)
        self.look()
        pairs = [pair for pair in pairs if pair[0] != pair[1]]
        for one, other in pairs:
            self.friends[one].add(other)
            self.friends[other].add(one)
        named = {user for pair in pairs for user in pair} & self.rows.keys()
        self.republish(sorted(named, key=lambda user: (isinstance(user, str), user)))

    def forget(self, user):
        self.guide.forget(user)
        self.look()
        for friend in self.friends.pop(user, ()):
            self.friends[friend].remove(user)
        self.published = {u: told for u, told in self.published.items() if self.friends[u]}
        if self.rows.pop(user, None) is not None:
            self.published = {}
            self.republish(2 * [*self.slots])

    def remove_arm(self, arm):
        self.guide.remove_arm(arm)
        del self.items[arm]
