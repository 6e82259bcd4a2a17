"""`Recommender`'s model: item effects, and beside them contexts, positions and novel items.

As for `AutoUCBWithEffects`, a copy of the recommender supplies the settings that refit themselves,
and here also the items' features.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np

import dynucb
from tests.naive.effects import AutoUCBWithEffects


@dataclass
class Feature:
    """One number or category of the contexts, and its ridge regression."""

    values: list
    rows: list
    ridge: float | None = None
    due: float = 8.0
    gamma: float = 0.0
    square: float = 0.0

    def solved(self, dim):
        z = np.reshape(self.rows, (-1, dim + 1))
        inverse = np.linalg.inv(z[:, :-1].T @ z[:, :-1] + self.ridge * np.eye(dim))
        return inverse @ z[:, :-1].T @ z[:, -1], inverse


class Contexts:
    def __init__(self, dim):
        self.dim, self.features = dim, {}

    @staticmethod
    def pairs(context):
        for column, value in (context or {}).items():
            for each in value if isinstance(value, list) else [value]:
                yield ((column, each), None) if isinstance(each, str) else (column, each)

    def active(self, context):
        """Each feature that has a model, with its c."""
        for key, value in self.pairs(context):
            if (feature := self.features.get(key)) and feature.ridge:
                if value is None:
                    yield feature, 1.0
                elif len(set(feature.values)) > 1:
                    score = (value - np.mean(feature.values)) / np.std(feature.values)
                    yield from [(feature, np.clip(score, -3, 3))] * bool(score)

    def taste(self, context):
        return sum((c * f.solved(self.dim)[0] for f, c in self.active(context)), np.zeros(self.dim))

    def common_variance(self):
        every = self.features.values()
        return (sum(f.square for f in every) + 4 / 30) / (sum(f.gamma for f in every) + 4)

    def learn(self, context, x, error, spread, influence, noise):
        for key, value in self.pairs(context):
            feature = self.features.setdefault(key, Feature([], []))
            feature.values.append(value)
            if len(feature.values) == 2:
                feature.ridge = 1 / self.common_variance()
        active = [(f, c, *f.solved(self.dim)) for f, c in self.active(context)]
        doubts = [c * c * x @ inverse @ x for _, c, _, inverse in active]
        for (feature, c, weights, _), doubt in zip(active, doubts, strict=True):
            root = math.sqrt(influence / (spread + sum(doubts) - doubt))
            feature.rows.append(root * np.append(c * x, error + c * weights @ x))
            if len(feature.rows) >= max(feature.due, 8):
                weights, inverse = feature.solved(self.dim)
                feature.gamma = self.dim - feature.ridge * np.trace(inverse)
                feature.square, feature.due = weights @ weights / noise**2, 1.15 * len(feature.rows)
                feature.ridge = (feature.gamma + 8) / (feature.square + 8 * self.common_variance())


class Attention:
    """Learned from rows of (position, group of items, reward, expected reward, weight)."""

    def __init__(self):
        self.shares, self.rows, self.sums = np.maximum(0.85 ** np.arange(32), 0.01), [], np.zeros(3)

    def note(self, position, slot, reward, worth, weight):
        reward = max(reward, 0)
        self.sums += weight * reward ** np.arange(3)
        worth = max(worth, 0.2 * self.sums[1] / self.sums[0])
        self.rows.append((slot % 256, min(position, 31), weight * reward, weight * worth))

    def refit(self):
        earned, expected, size = (
            np.zeros((256, 32)),
            np.zeros((256, 32)),
            self.sums[2] / self.sums[1],
        )
        for group, position, reward, worth in self.rows:
            earned[group, position] += reward
            expected[group, position] += worth
        corrections = (earned.sum(axis=1) + size / 2) / (expected @ self.shares + size / 2)
        prior = self.shares[0]
        for k, (won, due) in enumerate(
            zip(earned.sum(axis=0), corrections @ expected, strict=True)
        ):
            self.shares[k] = (won + 4 * size * prior) / (due + 4 * size)
            prior = 0.85 * self.shares[k]
        self.shares = np.maximum(self.shares / self.shares.max(), 0.01)


def splitmix(seed, draw):
    z = (seed + draw * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z = (z ^ z >> shift) * factor % 2**64
    return z ^ z >> 31


def taste_ridge(messages, variance, users):
    """From the sum of [[A, h], [h', .]] over users, in which the constant comes before h."""
    given = messages - np.outer(messages[-2], messages[-2]) / messages[-2, -2]
    precision, pull = given[:-2, :-2], given[-1, :-2]
    spread = (pull @ pull / variance - 2 * np.trace(precision)) / (precision**2).sum()
    return 1 / max(spread, 1 / users)


def variances(x, covariance):
    return np.einsum("ij,jk,ik->i", x, covariance, x)


class _Guide:
    """The copy. It learns the row as it came, whatever is left of it for the user and the item."""

    def __init__(self, rec):
        self.rec, self.row = rec, {}

    def learn(self, *_, **__):
        self.rec.learn(**self.row)

    def __getattr__(self, name):
        return getattr(self.rec, name)

    def __getstate__(self):
        return self.rec.__getstate__()

    def __deepcopy__(self, _):
        return _Guide(copy.deepcopy(self.rec))


class Recommender(AutoUCBWithEffects):
    def __init__(self, rec):
        settings, dim = rec.get_params(), rec._engine.dim
        shared = {name: settings[name] for name in ("alpha", "adapt")}
        super().__init__(dim, policy=_Guide(rec), item_effects=True, friends=None, **shared)
        self.contexts, self.bias, self.attention = (
            Contexts(dim),
            settings["position_bias"],
            Attention(),
        )
        self.novelties, self.multiplier = {}, 0.0
        self.look()

    def features(self, items):
        model = self.guide.rec._engine_model
        return model.compact.read(model.items.find_all(list(items)))

    def add_items(self, ids, features):
        """Too few to change the projection, after some rows."""
        self.guide.rec.add_items(ids, features)
        before = len(self.novelties)
        self.novelties |= dict.fromkeys(ids, 1.0)
        self.multiplier *= before / len(self.novelties) if self.multiplier > 0 else 1

    def posterior_of(self, user, items):
        return self.posterior(self.features(items), user, list(items))

    def predict_items(self, user, items, context=None):
        x, fit = self.features(items), self.fit
        mean, width, _ = self.predict(x, user := "\0" if user is None else user, list(items))
        mean = mean + x @ self.contexts.taste(context)
        deviation = fit.noise * math.sqrt(1 / self.item_fit.best + 1 / fit.ridge)
        novelties = np.array([self.novelties.get(item, 0.0) for item in items])
        bonus = 3 * max(self.multiplier, 0) * deviation * novelties
        own, shared = self.boost(len(self.evidence(user))), self.boost(fit.n_updates)
        common = variances(x, fit.covariances(self.evidence(user))[1])
        weights = [self.items[item].weight if item in self.items else 0 for item in items]
        common = np.minimum(common, 1 / np.maximum(weights, 1e-99))
        common = np.maximum(common, [self.effect(item)[1] for item in items])
        doubts = [
            c * c * (self.boost(len(f.rows)) - 1) * variances(x, f.solved(x.shape[1])[1])
            for f, c in self.contexts.active(context)
        ]
        added = np.max([(shared - own) * common, *doubts], axis=0)
        boosted = np.sqrt(own * width**2 + fit.noise**2 * added)
        bonus += x[:, :-1] @ self.jitter(user)
        return dynucb.Prediction(mean, width, mean + self.alpha * boosted + bonus)

    def jitter(self, user):
        fit, x = self.fit, self.evidence(user)[:, :-1]
        known, width, rec = (x**2).sum() / x.shape[1], x.shape[1] - 1, self.guide.rec
        size = fit.noise / math.sqrt(fit.ridge + known) * min(4 * self.alpha, 1)
        is_described = len(rec._engine_model.catalog.projection.keys)
        size *= 0.17 if is_described else math.sqrt((known + 0.25) / (fit.ridge + known))
        bits = [splitmix(fit.n_updates, 1 + j // 32) >> 32 + j % 32 & 1 for j in range(width)]
        return (len(rec.items) > 64) * size * (2 * np.array(bits) - 1)

    def boost(self, rows):
        return 1 + 6 * math.log(max(rows / (3 * len(self.guide.rec.items) ** 2), 1)) ** 2

    def standing(self, fit, user):
        is_heard, influence = super().standing(fit, user)
        return is_heard, 1.0 if user == "\0" else influence

    def learn_log(self, users, items, rewards, contexts, positions=None, weights=None):
        for i, row in enumerate(zip(users, items, rewards, contexts, strict=True)):
            position = None if positions is None else positions[i]
            self.learn_row(*row, position, 1.0 if weights is None else weights[i])

    def learn_row(self, user, item, reward, context, position, weight):
        self.guide.row = {"users": [user], "items": [item], "rewards": [reward]}
        self.guide.row |= {"contexts": [context], "weights": [weight]}
        shares, share = self.attention.shares if self.bias == "learn" else self.bias, 1.0
        if position is not None:
            self.guide.row["positions"], share = [position], shares[min(position, len(shares) - 1)]
        user, fit, (x,) = "\0" if user is None else user, self.fit, self.features([item])
        expected = self.predict_items(user, [item], context).mean[0]
        variance = x @ sum(fit.covariances(self.evidence(user))) @ x
        influence, offset = self.standing(fit, user)[1], x @ self.contexts.taste(context)

        self.learn(x, reward / share - offset, user, item, weight * share)
        if influence and context:
            error, spread = reward / share - expected, 1 / (weight * share) + variance
            self.contexts.learn(context, x, error, spread, influence, self.fit.noise)
        if influence and self.bias == "learn" and position is not None:
            slot = self.guide.rec._engine_model.items.find(item)
            self.attention.note(position, slot, reward, expected, influence * weight)
            if fit.n_updates % 32 == 0 and self.attention.sums[1]:
                self.attention.refit()
        self.reduce_novelty(item, min(weight * share, 1.0))

    def reduce_novelty(self, item, weight):
        if self.novelties:
            self.multiplier += 0.02 * weight * (0.05 - (item in self.novelties))
            self.multiplier = np.clip(self.multiplier, -100, 1)
        if item in self.novelties:
            self.novelties[item] -= weight / np.clip(self.item_fit.best, 32, 256)
            if self.novelties[item] <= 0:
                del self.novelties[item]
                self.multiplier *= bool(self.novelties)
