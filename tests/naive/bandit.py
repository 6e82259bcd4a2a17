"""The parts of `Bandit`, written the obvious way.

An arm is a dict of plain arrays, as the engine reads it out. A row is an array of (key, number).
"""

import numpy as np

from dynucb.kernels.features.keys import group_of, is_number


def within_bounds(chances, scores, floors, caps):
    chances = np.minimum(np.add(floors, (1 - sum(floors)) * chances), caps)
    for i in np.argsort(-scores, kind="stable"):
        chances[i] = min(chances[i] + 1 - chances.sum(), caps[i])
    return chances


def describe(rows):
    """For each key, by first sight: its count, mean and variance, and its numbers."""
    seen = {}
    for key, number in np.concatenate(rows):
        seen.setdefault(key, []).append(number if is_number(key) else 0.0)
    return {key: (len(v), np.mean(v), np.var(v), np.array(v)) for key, v in seen.items()}


def curve(sample, mean, variance):
    """Knots and heights: the mean of a clipped z-score and a scaled rank."""
    ordered, deviation = np.sort(sample), np.sqrt(variance)
    inner = ordered[np.arange(8) * (len(sample) - 1) // 7]
    knots = np.r_[min(mean - 4 * deviation, inner[0]), inner, max(mean + 4 * deviation, inner[-1])]
    ranks = [(np.mean(sample < knot) + np.mean(sample <= knot)) / 2 for knot in knots]
    z = np.clip((knots - mean) / deviation, -4, 4)
    return knots, (z + (np.array(ranks) - 0.5) * np.sqrt(12)) / 2


def heights(arm, j):
    knots, slopes = arm["knots"][:, j], arm["slopes"][:, j]
    return np.cumsum(slopes * np.r_[1, np.diff(knots)])


def inputs(arm, row):
    given, x = dict(row.tolist()), np.zeros(arm["n_inputs"])
    for j, key in enumerate(arm["keys"]):
        if j >= arm["n_numbers"]:
            x[j] = x[j] or key in given
            continue
        x[j] = np.interp(given.get(key, arm["absent"][j]), arm["knots"][:, j], heights(arm, j))
        if arm["flags"][j]:
            x[int(arm["flags"][j]) - 1] = key in given
    return x


def centres(arm):
    return arm["pulls"].T / (2 * arm["metric"])


def expand(arm, x):
    """The inputs, a constant, and the bumps."""
    return np.r_[x, 1, np.exp(-((x - centres(arm)) ** 2) @ arm["metric"])]


def rows_of(arm):
    return np.split(arm["pairs"], np.cumsum(arm["lengths"])[:-1])


def sums(arm, rows, rewards, weights):
    """Of the features, and last of the reward less the level."""
    z = np.column_stack([[expand(arm, inputs(arm, row)) for row in rows], rewards - arm["level"]])
    return z.T * weights @ z


def covariance(arm):
    lower = np.eye(arm["dim"])
    lower[np.tril_indices(arm["dim"], -1)] = arm["lower"]
    return lower.T * arm["diagonal"] @ lower


def prior_shapes(arm):
    """S for the numbers, the indicators and the bumps."""
    numbers, first = arm["n_numbers"], arm["n_inputs"] + 1
    shapes = np.zeros((3, *[first + arm["n_bumps"]] * 2))
    for j in range(first - 1):
        shapes[int(j >= numbers), j, j] = arm["spread"]
    overlaps = [expand(arm, centre)[first:] for centre in centres(arm)]
    shapes[2, first:, first:] = overlaps + 1e-3 * np.eye(arm["n_bumps"])
    return shapes


def step_of_evidence(arm, total, sizes, freedom, loss):
    """MacKay's step for a lone arm. Returns the three that it was given, the weights and M^-1."""
    guess, shapes = (1000 / arm["weight"]) ** 2, prior_shapes(arm)
    measured = sizes / (loss / arm["weight"]) if loss else 16 * freedom
    priors = shapes / np.clip((measured + 16 * guess) / (freedom + guess), 1e-6, 1e4)[:, None, None]
    inverse = np.linalg.inv(total[:-1, :-1] + priors.sum(axis=0) + 1e-6 * np.eye(len(total) - 1))
    w = inverse @ total[-1, :-1]
    counts = arm["n_numbers"], arm["n_inputs"] - arm["n_numbers"], arm["n_bumps"]
    freedom = counts - np.einsum("ij,gji->g", inverse, priors)
    return shapes @ w @ w, freedom, total[-1, -1] - w @ total[-1, :-1], w, inverse


def relevance(arm, rows):
    """Mean squared slopes, by finite differences, with a mean of 1."""

    def mean(x):
        return expand(arm, x)[: arm["dim"]] @ arm["coefficients"]

    steps, points = 1e-5 * np.eye(arm["n_inputs"]), [inputs(arm, row) for row in rows]
    squares = np.mean([[(mean(x + d) - mean(x - d)) ** 2 for d in steps] for x in points], axis=0)
    return squares / squares.mean()


def effects(arm, row, columns, known):
    """The key, value, effect and variance of each known feature of the row that is no input."""
    terms, groups = {term[0]: term[2:] for term in arm["terms"]}, [group_of(k) for k in row[:, 0]]
    for (key, number), group in zip(row, groups, strict=True):
        if key in known and key not in arm["keys"]:
            prior = np.clip((columns[group, 0] + 2) / (columns[group, 1] + 8), 1e-4, 100)
            precision, total = terms.get(key, (0, 0))
            variance = 1 / (1 / prior + precision)
            mean, spread = known[key]
            z = np.clip((number - mean) / spread**0.5, -3, 3) if spread else 1
            yield key, z * groups.count(group) ** -0.5, variance * total, variance


def neglected_variance(arm, row, counts, n_arms):
    precisions, total = {term[0]: term[2] for term in arm["terms"]}, 0
    groups = [group_of(key) for key in row[:, 0]]
    for key, group in zip(row[:, 0], groups, strict=True):
        if key in counts and key not in arm["keys"] and not is_number(key):
            tries = 1 + precisions.get(key, 0)
            neglect = np.clip(counts[key] / (4 * n_arms * tries) - 1, 0, 4)
            total += neglect / groups.count(group) / (4 + tries)
    return total


def belief(arm, row, others):
    """The mean, and the variances of the regression and of the effects, for a noise of 1."""
    x = expand(arm, inputs(arm, row))[: arm["dim"]]
    mean = arm["level"] + x @ arm["coefficients"] + sum(z * effect for _, z, effect, _ in others)
    return mean, x @ covariance(arm) @ x, sum(z * z * variance for _, z, _, variance in others)


def predict(arms, row, others, counts, reward_mean, reward_variance):
    """Means, widths and scores. `others` has each arm's `effects`."""
    loss, weight = (sum(arm[name] for arm in arms) for name in ("loss", "weight"))
    shared, results = (loss + 4 * reward_variance) / (weight - len(arms) + 4), []
    for arm, own in zip(arms, others, strict=True):
        (mean, leverage, variance), rows = belief(arm, row, own), arm["weight"]
        noise = max((arm["loss"] + 300 * shared) / (rows + 300), shared / 2)
        width = np.sqrt(noise * (leverage + variance) + arm["doubt"])
        if arm["dim"] > 32:
            unseen = arm["diagonal"][: arm["n_inputs"]] @ inputs(arm, row) ** 2
            leverage = min(leverage, max(0.3, 100 / rows) + unseen)
        variance += neglected_variance(arm, row, counts, len(arms))
        neglect = max(np.log(weight / len(arms) / rows), 0) / (rows + 1)
        bonus = np.sqrt(1.25**2 * (noise * (leverage + variance) + arm["doubt"]) + noise * neglect)
        gap = max(reward_mean - arm["level"], 0) * 2 * len(arms) / (2 * len(arms) + rows)
        results.append([mean, width, mean + bonus + gap])
    return np.transpose(results)


def rows_since_change(errors, shift):
    z = errors[::-1]
    totals, variances = np.cumsum(z), np.cumsum((z**2 + 2) / 3)
    return 8 + np.argmax((totals**2 / variances * (totals * shift > 0))[7:])


def jump(arm, others, count):
    """The squared rise of an arm's latest rewards, and the variance before it."""
    rewards, weights = arm["rewards"], arm["weights"]
    level = np.average(rewards[:-count], weights=weights[:-count])
    variance = np.average((rewards[:-count] - level) ** 2, weights=weights[:-count])
    if arm["doubt"] <= variance:
        levels, losses, sizes = (
            [other[n] for other in others] for n in ("level", "loss", "weight")
        )
        level = max(level, np.average(levels, weights=sizes))
        variance = max(variance, sum(losses) / sum(sizes))
    return max(np.average(rewards[-count:], weights=weights[-count:]) - level, 0) ** 2, variance


def tries_after_record(arms, reward):
    """For how many rows the leading arms are in doubt, or 0 if the reward is no record."""
    kept = np.concatenate([arm["rewards"] for arm in arms])
    is_record = reward > 2.5 * kept.max() and np.sum(kept > 0) >= 32
    return max(24 / np.mean(kept > 0), 32) if is_record else 0


def has_grown(rewards, reward):
    large = np.flatnonzero(2.5 * rewards >= reward)
    if not 8 <= len(large) <= 16:
        return False
    return np.sum(rewards[: large[0]] > 0) >= 8 and len(rewards) >= 2 * (
        len(rewards) - 1 - large[0]
    )
