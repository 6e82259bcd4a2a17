"""How AutoUCB follows change: its yardstick for rewards, alarms, trials and verdicts."""

import math

import numpy as np

from tests.naive.change import observe


def clear(numbers):
    vars(numbers).update(dict.fromkeys(vars(numbers), 0.0))


def note_reward(jumps, reward, weight):
    if jumps.rows and (jump := abs(reward - jumps.last)):
        jumps.count = min(jumps.count + 1, 128)
        mix = [1 - 1 / jumps.count, 1 / jumps.count]
        jumps.log_size = np.dot(mix, [jumps.log_size, math.log(jump)])
        jumps.size = min(np.dot(mix, [jumps.size, jump]), 4 * math.exp(jumps.log_size))
    jumps.last, jumps.rows = reward, min(jumps.rows + 1, 128)
    jumps.weight += (weight - jumps.weight) / jumps.rows


def yardstick(jumps):
    return jumps.size**2 / math.exp(jumps.log_size)


def follow(fit, expected, own, shared, believed, reward, weight):
    """`own` and `shared` are the parts of the prediction's variance, over noise^2."""
    watch, trial, usual = fit.watch, fit.trial, fit.jumps.weight
    weight, e, p = min(weight / usual, 128), believed - expected, expected - watch.mean
    watch.mean += p / fit.jumps.rows
    watch.variance += (p**2 - watch.variance) / fit.jumps.rows
    z = weight * e / (fit.noise * math.sqrt(1 / usual + own))
    lever = np.clip(p / math.sqrt(watch.variance), -3, 3) if p else 0
    states, shifts = zip(
        *map(observe, fit.detectors.reshape(2, 8), [[z], [z * lever]]), strict=True
    )
    fit.detectors, shift = np.ravel(states), np.abs(shifts).max()
    length = max(12 / shift**2, min(fit.recent / 100, 4000), 32) if shift else np.inf
    if length <= (trial.length / 2 if trial.length else 20_000):
        clear(trial)
        vars(trial).update(
            length=length, noise=fit.noise**2 / usual, origin=watch.mean, last=reward
        )
    elif trial.length:
        p = expected - trial.origin
        terms = {"weights": 1, "squared_weights": weight, "powers": reward**2}
        terms |= {"e": e, "p": p, "ee": e * e, "ep": e * p, "pp": p * p}
        terms |= {"own_variance": usual * own, "shared_variance": usual * shared}
        for name, term in terms.items():
            vars(trial)[name] += weight * term
        if reward != trial.last:
            log = math.log(abs(reward - trial.last)) - fit.jumps.log_size
            trial.jumps, trial.logs = trial.jumps + 1, trial.logs + log
            trial.squared_logs += log**2
        trial.rows, trial.last = trial.rows + 1, reward


def gain_of(trial, jumps):
    if trial.rows < 32 or min(trial.jumps, jumps.count) < 16:
        return 1.0
    mean = trial.logs / trial.jumps
    error = math.sqrt(max(trial.squared_logs / trial.jumps - mean**2, 0) / trial.jumps)
    expected = (trial.pp + 2 * trial.origin * trial.p) / trial.weights + trial.origin**2
    gain = math.sqrt(trial.powers / trial.weights / (expected + trial.noise))
    is_sure = min(abs(mean) - 3 * error, np.sign(mean) * math.log(gain)) > math.log(1.5)
    return gain if is_sure else 1.0


def share_kept(trial):
    sums = [trial.e, trial.p, trial.own_variance, trial.shared_variance]
    e, p, own, shared = np.array(sums) / trial.weights
    products = np.array([[trial.ee, trial.ep], [trial.ep, trial.pp]]) / trial.weights
    (ee, ep), (_, pp) = products - np.outer([e, p], [e, p])
    error = math.sqrt(max(ee, trial.noise) * trial.squared_weights) / trial.weights
    slope, slope_error = ep / pp, error / math.sqrt(pp)
    level = max(abs(e) - 2 * error, 0) * min(abs(slope) + slope_error, 1)
    tilt = max(-slope - 2 * slope_error, 0)
    shift = max(math.sqrt(level**2 + tilt**2 * pp) - 3 * math.sqrt(trial.noise * shared), 0)
    share = 1 / (1 + shift**2 / (trial.noise * (own + shared) + pp / 10))
    share *= max(share, 0.1)
    return max(share, 1e-12) if share < 0.7 else 1.0


def review(fit, slots):
    gain = gain_of(fit.trial, fit.jumps)
    if gain == 1 and fit.trial.rows < fit.trial.length:
        return
    kept, watch, jumps = share_kept(fit.trial) if gain == 1 else 1.0, fit.watch, fit.jumps
    clear(fit.trial)
    fit.detectors = np.zeros(16)
    if gain == kept == 1:
        return
    fit.events.add("fade" if gain == 1 else "gain")
    slots[:] = [math.sqrt(kept) * z * np.append(np.ones(z.shape[1] - 1), gain) for z in slots]
    fit.fade(kept)
    fit.centres, fit.noise, fit.power = gain * fit.centres, gain * fit.noise, gain**2 * fit.power
    jumps.last, jumps.size = gain * jumps.last, gain * jumps.size
    jumps.log_size += math.log(gain)
    watch.mean, watch.variance = gain * watch.mean, gain**2 * watch.variance
    watch.forgotten += (1 - kept) * (fit.recent + 1)
    watch.log_kept, watch.log_gain = (
        watch.log_kept + math.log(kept),
        watch.log_gain + math.log(gain),
    )
    both = kept * gain**2
    fit.agreement, fit.boldness = both * fit.agreement, both * fit.boldness
    fit.doubt *= both**2
    fit.start()
    watch.kept, watch.gain = kept, gain
