"""From scores to probabilities."""

import math

import numpy as np

import dynucb


def leaders(scores, slack=1e-12):
    """Which scores equal the best, but for rounding."""
    return scores >= scores.max() - slack * np.abs(scores).max()


class Exploration:
    """An explorer's probabilities, given the scores. Thompson's are in `thompson_chances`."""

    def __init__(self, explorer):
        self.explorer = explorer
        self.learns = isinstance(explorer, dynucb.ExponentiatedGradient)
        self.log_weights = np.zeros(len(explorer.epsilons) if self.learns else 1)

    def epsilons(self, t):
        match self.explorer:
            case dynucb.EpsilonGreedy(epsilon):
                return [epsilon]
            case dynucb.EpsilonDecreasing(c):
                return [min(1, c / t)]
            case dynucb.ExponentiatedGradient(epsilons):
                return epsilons
        return [0.0]

    def epsilon_probabilities(self):
        if not self.learns:
            return np.ones(1)
        kappa, weights = self.explorer.kappa, np.exp(self.log_weights - self.log_weights.max())
        return (1 - kappa) * weights / weights.sum() + kappa / len(weights)

    def slot_chances(self, scores, t, epsilon):
        best = leaders(scores)
        if not isinstance(self.explorer, dynucb.SquareCB):
            return (1 - epsilon) * best / best.sum() + epsilon / len(scores)
        gamma = 10 * math.sqrt(t) if self.explorer.gamma is None else self.explorer.gamma
        chances = np.where(best, 0.0, 1 / (len(scores) + gamma * (scores.max() - scores)))
        return chances + best * (1 - chances.sum()) / best.sum()

    def slate_chance(self, scores, t, slate):
        """The probability that a slate starts with these candidates. One epsilon serves it all."""
        total = 0.0
        for epsilon, chance in zip(self.epsilons(t), self.epsilon_probabilities(), strict=True):
            left = list(range(len(scores)))
            for index in slate:
                chance *= self.slot_chances(scores[left], t, epsilon)[left.index(index)]
                left.remove(index)
            total += chance
        return total

    def probabilities(self, scores, t):
        chances = [self.slot_chances(scores, t, epsilon) for epsilon in self.epsilons(t)]
        return self.epsilon_probabilities() @ chances

    def propensities(self, scores, t, slate):
        """Each slot's probability, given the slots before it."""
        joint = np.array([self.slate_chance(scores, t, slate[:n]) for n in range(len(slate) + 1)])
        assert joint[-1] > 0, f"{list(slate)} cannot be chosen from {scores}"
        return joint[1:] / joint[:-1]

    def credit(self, j, chance, reward):
        """Epsilon number j, drawn with this chance, earned the reward."""
        low, high = self.explorer.reward_range
        c = np.clip((reward - low) / (high - low), 0, 1)
        p = self.epsilon_probabilities()
        p[j] = chance
        self.log_weights += self.explorer.tau * (c * np.eye(len(p))[j] + self.explorer.beta) / p


def thompson_orders(mean, covariance, scale, draws=200_000):
    """For each of many draws from the posterior, the candidates from best to worst."""
    values = np.random.default_rng(0).multivariate_normal(mean, scale**2 * covariance, draws)
    return np.argsort(-values, axis=1)


def thompson_chances(mean, covariance, scale):
    winners = thompson_orders(mean, covariance, scale)[:, 0]
    return np.bincount(winners, minlength=len(mean)) / len(winners)
