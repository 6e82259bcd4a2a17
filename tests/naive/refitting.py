"""How AutoUCB's settings move on from those that it has saved.

A user is her rows z, each sqrt(weight) [x r]. Group 0 is everybody, and the rest are clusters.
A change reaches all users' rows at once.
"""

import math
from types import SimpleNamespace

import numpy as np

from tests.naive import adapting, units
from tests.naive.regrouping import Group, regroup

SWEPT = "rows", "lengths", "powers", "unexplained", "explained", "explained_by_clusters"


def square(triangles):
    """Symmetric matrices from their lower triangles."""
    size = math.isqrt(2 * triangles.shape[1])
    matrices, (i, j) = np.zeros((len(triangles), size, size)), np.tril_indices(size)
    matrices[:, i, j] = matrices[:, j, i] = triangles
    return matrices


class Fit:
    def __init__(self, policy):
        header, arrays, _ = policy.__getstate__()
        vars(self).update(header["fit"])
        self.ridge, self.noise, self.n_updates = (
            header["pooling"],
            header["noise"],
            policy.n_updates,
        )
        self.cursor, self.end, self.n_slots = header["cursor"], header["end"], header["swept_slots"]
        self.centres, self.sizes = arrays["centres"], arrays["sizes"]
        self.shared = square(arrays["shared_sums"])[0, :-1, :-1]
        messages, self.scatters = square(arrays["messages"]), square(arrays["scatters"])
        self.precisions, self.pulls = messages[:, :-1, :-1], messages[:, -1, :-1]
        self.excess, self.usual_rows = header["excess"], header["usual_rows"]
        self.adapt = header["settings"]["adapt"]
        for name in "tally", "jumps", "watch", "trial":
            setattr(self, name, SimpleNamespace(**header[name]))
        for name in "scales", "units", "entries", "column_squares", "detectors":
            setattr(self, name, arrays[name])
        self.homes = np.zeros(len(arrays["slots"]) + len(arrays["free"]))
        self.homes[arrays["slots"]] = arrays["owner_home"]

    @property
    def stray(self):
        """The noise, as it shows in sums that have decayed."""
        return self.noise * math.sqrt(max(self.freshness, 0.5))

    @property
    def recent(self):
        return self.n_updates - self.watch.forgotten

    def scaled(self, z):
        return z * np.append(self.scales, 1)

    def covariances(self, z):
        """Of her weights, over noise^2: from her own offset, and from everybody's centre."""
        identity = np.eye(len(self.scales))
        own = np.linalg.inv(z[:, :-1].T @ z[:, :-1] + self.ridge * identity)
        shared = np.linalg.inv(self.shared + 0.01 * self.length * identity)
        return own, self.ridge**2 * own @ shared @ own

    def belief(self, rows, excess=0.0):
        """The mean and the covariance of her weights, in the features' own units."""
        own, shared = self.covariances(z := self.scaled(rows))
        covariance = self.noise**2 * (own + shared + excess * self.ridge * own @ own)
        taste = self.taste(z, self.centre(z, self.trust))
        return self.scales * taste, np.outer(self.scales, self.scales) * covariance

    def taste(self, z, centre):
        x, prior = z[:, :-1], self.ridge * np.eye(len(centre))
        return np.linalg.solve(x.T @ x + prior, x.T @ z[:, -1] + prior @ centre)

    def whitened(self, z):
        """Her rows with her own offset integrated out, so that they speak of the centre alone."""
        covariance = np.eye(len(z)) + z[:, :-1] @ z[:, :-1].T / self.ridge
        return np.linalg.solve(np.linalg.cholesky(covariance), z)

    def misfits(self, z):
        """For each centre, -2 noise^2 times the log likelihood of her rewards, less a constant."""
        white = self.whitened(z)
        return ((white[:, -1] - self.centres @ white[:, :-1].T) ** 2).sum(axis=1)

    def shares(self, z):
        misfits = self.misfits(z)[1:] / (2 * self.stray**2)
        behind = misfits - misfits.min(initial=np.inf)
        odds = self.sizes[1:] * np.exp(-behind) * (behind <= 12)
        return np.append(1.0, odds / odds.sum())

    def centre(self, z, trust):
        return (1 - trust) * self.centres[0] + trust * self.shares(z)[1:] @ self.centres[1:]

    def screen(self, rows, slot, x, reward, weight):
        """The reward as far as it is believed."""
        z, x, jumps = self.scaled(rows), self.scales * x, self.jumps
        common, clustered = (x @ self.taste(z, self.centre(z, t)) for t in (0, 1))
        has_clusters = len(self.centres) > 1
        change = clustered - common if has_clusters else 0
        expected = common + self.trust * change
        reach = 3.5 * adapting.yardstick(jumps) if jumps.count >= 16 else np.inf
        reach = max(reach, self.noise * math.sqrt(self.recent / 1000 / max(jumps.weight, 1)))
        low, high = sorted([expected, jumps.last])
        believed = np.clip(reward, low - reach, high + reach)
        self.events |= {"clip"} if believed != reward else set()

        gap = min(self.n_slots // 3, 256)
        if self.homes[slot] > self.n_updates + 2 * gap:
            self.events.add("unheard")
            return believed
        self.homes[slot] = max(self.homes[slot], self.n_updates) + gap
        if not self.trial.length or reach == np.inf:
            adapting.note_reward(jumps, believed, weight)
        error = believed - common
        if has_clusters and abs(change) + abs(error) < 2 * reach < np.inf:
            kept = 1 - 1 / min(self.recent / 4 + 1, 100_000)
            self.agreement = kept * self.agreement + weight * change * error
            self.boldness = kept * self.boldness + weight * change**2
            self.doubt = kept**2 * self.doubt + (weight * change * error) ** 2
        if self.adapt and self.watch.kept == self.watch.gain == 1:
            own, shared = (x @ covariance @ x for covariance in self.covariances(z))
            adapting.follow(self, expected, own, shared, believed, reward, weight)
        return believed

    def learn(self, slots, slot, x, reward, weight):
        """One more row for a user. `slots` has every user's rows, and gains this one."""
        self.events, mass = set(), min(weight, 1)
        self.homes = np.pad(self.homes, (0, max(slot + 1 - len(self.homes), 0)))
        row = np.append(x, self.screen(slots[slot], slot, x, reward, weight))
        slots[slot] = np.vstack([slots[slot], math.sqrt(weight) * row])
        self.entries = self.entries + mass * np.append(x != 0, 1)
        self.mass += (mass - self.mass) / (self.n_updates + 1)
        self.freshness += (1 - self.freshness) * mass / max(self.mass * (self.n_updates + 1), mass)
        self.n_slots, self.end = max(self.n_slots, slot + 1), max(self.end, 1)
        if self.trial.length:
            adapting.review(self, slots)
        self.credit += np.clip(self.end / (0.12 * (self.recent + 1)), 0.28, 5)
        while self.credit >= 1:
            self.visit(slots[self.cursor], self.cursor)
            self.credit, self.cursor = self.credit - 1, self.cursor + 1
            if self.cursor == self.end:
                self.conclude()
                self.credit = 0.0
        self.n_updates += 1

    def fade(self, factor):
        self.mass *= factor
        self.freshness *= factor
        self.entries = factor * self.entries

    def sweep(self, users):
        self.events = set()
        self.start()
        for slot, rows in enumerate(users):
            self.visit(rows, slot)
        self.conclude()

    def start(self):
        count, dim = self.centres.shape
        vars(self).update(dict.fromkeys(SWEPT, 0.0), cursor=0, end=self.n_slots)
        self.precisions, self.pulls = np.zeros((count, dim, dim)), np.zeros((count, dim))
        self.scatters, self.column_squares = np.zeros((count, dim + 1, dim + 1)), np.zeros(dim)
        adapting.clear(self.tally)
        self.watch.kept = self.watch.gain = 1.0

    def mixed(self, common, clustered):
        return (1 - self.trust) * common + self.trust * clustered

    def credence(self, rows, gamma, penalty, errors):
        jump = self.jumps.weight * adapting.yardstick(self.jumps) ** 2
        most = 3 * self.noise**2 * np.array([gamma, rows]) + np.array([1, 3.5**2]) * jump
        return max(1, *([penalty, errors] / most)) ** -2 if jump else 1.0

    def visit(self, rows, slot):
        if not len(rows):
            return
        z, tally = self.scaled(rows), self.tally
        white, shares = self.whitened(z), self.shares(z)
        precision, pull = white[:, :-1].T @ white[:, :-1], white[:, :-1].T @ white[:, -1]
        unexplained, gamma = white[:, -1] @ white[:, -1], np.trace(precision) / self.ridge
        misfits, gradients = self.misfits(z), pull - self.centres @ precision
        offsets = shares * (shares > 1e-3) * (gradients**2).sum(axis=1) / self.ridge**2
        fits = shares * (unexplained - misfits) / 2
        penalty = self.ridge * self.mixed(offsets[0], offsets[1:].sum())
        errors = unexplained - 2 * self.mixed(fits[0], fits[1:].sum()) - penalty
        weight = self.credence(len(z), gamma, penalty, errors)
        if weight < 0.3:
            self.homes[slot] = self.n_updates + 4 * self.end
            self.events.add("discredit")
        for k in np.flatnonzero(shares > 1e-3):
            share, gradient = weight * shares[k], np.append(gradients[k], 1)
            self.precisions[k] += share * precision
            self.pulls[k] += share * pull
            self.scatters[k] += share * np.outer(gradient, gradient)

        if 0 < 10 * self.usual_rows < weight * len(z):
            weight = 10 * self.usual_rows / len(z)
            self.events.add("heavy")
        most = np.where(self.units, 100 * len(z) * (self.units * self.scales) ** 2, np.inf)
        squares = weight * np.minimum((z[:, :-1] ** 2).sum(axis=0), most)
        self.column_squares = self.column_squares + squares
        self.rows += weight * len(z)
        self.lengths += squares.sum()
        self.powers += weight * (z[:, -1] ** 2).sum()
        self.unexplained += weight * unexplained
        self.explained += weight * fits[0]
        self.explained_by_clusters += weight * fits[1:].sum()
        tally.users += 1
        tally.determined += weight * gamma
        tally.information += weight * np.trace(precision @ precision)
        tally.offsets += weight * offsets[0]
        tally.offsets_by_clusters += weight * offsets[1:].sum()
        gaps = self.centres[1:] - shares[1:] @ self.centres[1:]
        tally.ambiguity += weight * len(z) * shares[1:] @ (gaps**2).sum(axis=1)

    def conclude(self):
        self.length, self.power = np.array([self.lengths, self.powers]) / (self.mass * self.rows)
        old_ridge = self.ridge
        self.retune()
        self.excess = self.find_excess(old_ridge)
        identity = np.eye(self.centres.shape[1])
        self.shared, groups = self.precisions[0], []
        common = np.linalg.solve(self.shared + 0.01 * self.length * identity, self.pulls[0])
        for precision, pull, scatter in zip(
            self.precisions, self.pulls, self.scatters, strict=True
        ):
            prior = 3 * self.length * identity
            centre = np.linalg.solve(precision + prior, pull + prior @ common) if groups else common
            groups.append(Group(centre, scatter[-1, -1], precision, prior, scatter))
        clusters, events = regroup(groups[0], groups[1:], self.stray, self.trust)
        self.centres = np.array([group.centre for group in [groups[0], *clusters]])
        self.sizes = np.array([group.size for group in [groups[0], *clusters]])
        self.trust *= bool(clusters)
        self.events |= events
        self.usual_rows = max(self.rows / self.tally.users, 1)
        units.refit(self)
        self.start()

    def retune(self):
        likely = self.agreement - math.sqrt(self.doubt)
        self.trust = min(likely / self.boldness, 1) if len(self.centres) > 1 and likely > 0 else 0
        offsets = self.mixed(self.tally.offsets, self.tally.offsets_by_clusters)
        explained = self.mixed(self.explained, self.explained_by_clusters)
        errors = max(self.unexplained - 2 * explained - self.ridge * offsets, 0)
        gamma = self.tally.determined
        freedom = max(self.mass * self.rows - max(self.freshness, 0.5) * gamma, 0)
        self.noise = math.sqrt((errors + 3 * self.power) / (freedom + 3))
        variance = self.stray**2
        rarity = max(self.jumps.weight * self.jumps.size**2 / (12 * self.power), 1)
        offset = (offsets + 30 * variance / (15 * rarity * self.length)) / (gamma + 30)
        self.ridge = np.clip(variance / offset, 1e-3 * self.length, 1e4 * self.length)

    def find_excess(self, ridge):
        """By the method of moments, from a sweep under that ridge."""
        tally, dim, stray = self.tally, len(self.scales), max(self.freshness, 0.5)
        trust = 3 * self.trust**2 - 2 * self.trust**3
        mix, rows, trace = (
            np.array([1 - trust, trust]),
            self.mass * self.rows,
            ridge * tally.determined,
        )
        misfit = self.unexplained - 2 * mix @ [self.explained, self.explained_by_clusters]
        pulls = ridge**2 * mix @ [tally.offsets, tally.offsets_by_clusters]
        moments = np.array([[rows, trace], [stray * trace, tally.information]])
        information = np.linalg.det(moments) / rows
        if rows <= 1 or misfit <= 0 or information <= 1e-9 * tally.information:
            return 0.0
        noise, delta = np.linalg.solve(moments, [misfit, pulls])
        found, error = stray * noise / ridge + delta, 2 * (stray * misfit / rows) ** 2 / information
        guess = misfit / rows / self.length / 4
        left = 1 / (1 / error + 1 / guess**2)
        variance = left * (found / error + 1 / guess)
        variance = (variance + math.sqrt(variance**2 + 2.5 * left)) / 2
        of_centres = (len(self.centres) - 1) * dim * self.noise**2 / trace / 2
        variance += trust * (tally.ambiguity / self.rows / dim + of_centres)
        return np.clip(1.15 * variance * self.ridge / self.noise**2, 0.01, 100) - 1
