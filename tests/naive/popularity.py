"""The click counter."""

import numpy as np


class Popularity:
    def __init__(self):
        self.arms, self.rewards = np.zeros(0), np.zeros(0)

    def learn(self, arms, rewards):
        self.arms, self.rewards = np.append(self.arms, arms), np.append(self.rewards, rewards)

    def scores(self, arms):
        mean = self.rewards.mean() if len(self.rewards) else 0.0
        return np.array([np.append(self.rewards[self.arms == arm], mean).mean() for arm in arms])
