"""The click counter."""

import numpy as np


class Popularity:
    def __init__(self):
        self.arms, self.rewards = np.zeros(0), np.zeros(0)

    def learn(self, arms, rewards):
        self.arms, self.rewards = np.append(self.arms, arms), np.append(self.rewards, rewards)

    def scores(self, arms):
        rows, prior = len(self.rewards), 0.0
        if rows:
            share = rows / (rows + 30 * len(set(self.arms)))
            prior = self.rewards.mean() + share * self.rewards.std()
        return np.array([np.append(self.rewards[self.arms == arm], prior).mean() for arm in arms])
