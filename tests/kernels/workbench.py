"""One ridge model and one offer, with the routines that work on them callable from Python."""

import numpy as np

from dynucb._memory import address_of, aligned_zeros
from dynucb.kernels.language.jit import entry
from dynucb.kernels.language.pointers import Floats
from dynucb.kernels.offer import Offer
from dynucb.kernels.random import Random
from dynucb.kernels.ridge import layout
from dynucb.kernels.ridge.factor import refactor
from dynucb.kernels.ridge.glance import glance
from dynucb.kernels.ridge.layout import Model
from dynucb.kernels.ridge.posterior import sample_scores
from dynucb.kernels.ridge.products import solve, trace_of_inverse, variance_of
from dynucb.kernels.ridge.screen import screen
from dynucb.kernels.ridge.shortlist import shortlist
from dynucb.kernels.ridge.sums import (
    add_scaled_sums,
    clear_sums,
    multiply_gram,
    sum_at,
    trace_of_gram,
)
from dynucb.kernels.ridge.tiles import score_tiles
from dynucb.kernels.ridge.update import update_factor, update_model, update_sums


@entry
def _learn(model: Model, row: Floats, work: Floats, is_fused: bool) -> None:
    if is_fused:
        update_model(model, row, work)
    else:
        update_factor(model, row, work)
        update_sums(model, row, 1.0)


@entry
def _refactor(model: Model, work: Floats) -> None:
    refactor(model, work)


@entry
def _score(model: Model, offer: Offer, alpha: float, work: Floats) -> None:
    score_tiles(model, offer, alpha, np.nan, work)


@entry
def _screen(model: Model, offer: Offer, alpha: float, work: Floats) -> int:
    return screen(model, model.weights, offer, alpha, 0.0, work)


@entry
def _glance(model: Model, offer: Offer, alpha: float, work: Floats) -> float:
    return glance(model, offer, alpha, work)


@entry
def _shortlist(offer: Offer, margin: float) -> int:
    return shortlist(offer, margin)


@entry
def _sample(model: Model, offer: Offer, scale: float, random: Random, work: Floats) -> None:
    sample_scores(model, offer, scale, random, work)


@entry
def _variance(model: Model, x: Floats, work: Floats) -> float:
    return variance_of(model, x, work)


@entry
def _solve(model: Model, x: Floats, out: Floats, work: Floats) -> float:
    return solve(model, x, out, work)


@entry
def _multiply(model: Model, x: Floats, out: Floats) -> None:
    multiply_gram(model, x, out)


@entry
def _trace(model: Model, of_inverse: bool) -> float:
    return trace_of_inverse(model) if of_inverse else trace_of_gram(model)


@entry
def _sum_at(model: Model, row: int, column: int) -> float:
    return sum_at(model, row, column)[0]


@entry
def _add(target: Model, source: Model, scale: float, clears: bool) -> None:
    if clears:
        clear_sums(target)
    add_scaled_sums(target, source, scale)


def shortlisted(scores, places, margin):
    """The number of contenders, the level and the leader."""
    padded = np.append(scores, np.full(8, 1e9))  # Spare lanes may hold anything.
    offer = Offer(count=len(scores), places=places, scores=address_of(padded))
    return _shortlist(address_of(offer), margin), offer.level, offer.leader


class Workbench:
    def __init__(self, dim, ridge=1.0):
        self.dim, header = dim, layout.new_header(dim, ridge)
        self.memory = aligned_zeros(8 * header.size)
        self.memory[:8] = np.frombuffer(bytes(header))
        self.memory[layout.positions(dim, "diagonal")] = 1 / ridge
        self.memory[layout.positions(dim, "ones")] = 1
        self.work = aligned_zeros(layout.work_size(dim))
        self.work[:] = np.nan  # No routine may depend on what another left there.
        self.random = Random(1)

    def part(self, name):
        return self.memory[layout.positions(self.dim, name)]

    @property
    def inverse(self):
        """W' D W"""
        lower = np.eye(self.dim)
        lower[np.tril_indices(self.dim, -1)] = self.part("lower")
        return lower.T @ (self.part("diagonal")[:, None] * lower)

    def learn(self, features, rewards, is_fused=True):
        row = aligned_zeros(layout.padded_size(self.dim))
        for x, reward in zip(features, rewards, strict=True):
            row[: self.dim + 1] = *x, reward
            _learn(address_of(self.memory), address_of(row), address_of(self.work), is_fused)
        return self

    def refactor(self):
        _refactor(address_of(self.memory), address_of(self.work))

    def padded(self, x, rest=0.0):
        row = aligned_zeros(layout.padded_size(self.dim))
        row[: self.dim], row[self.dim :] = x, rest
        return row

    def variance(self, row):
        return _variance(*map(address_of, (self.memory, row, self.work)))

    def solve(self, row, out):
        return _solve(*map(address_of, (self.memory, row, out, self.work)))

    def multiply(self, row, out):
        _multiply(*map(address_of, (self.memory, row, out)))

    def trace(self, of_inverse):
        return _trace(address_of(self.memory), of_inverse)

    def sum_at(self, row, column):
        return _sum_at(address_of(self.memory), row, column)

    def add(self, other, scale, clears=False):
        _add(address_of(self.memory), address_of(other.memory), scale, clears)

    def _run(self, kernel, features, *arguments):
        features, count = np.ascontiguousarray(features, float), len(features)
        items, outputs = np.arange(count), np.zeros((3, count + layout.TILE))
        offer = Offer(count=count, features=address_of(features), items=address_of(items))
        offer.places = 1
        offer.means, offer.widths, offer.scores = map(address_of, outputs)
        result = kernel(
            address_of(self.memory), address_of(offer), *arguments, address_of(self.work)
        )
        return result, outputs[:, :count]

    def score(self, features, alpha):
        """The means, widths and scores."""
        return self._run(_score, features, alpha)[1]

    def screen(self, features, alpha):
        return self._run(_screen, features, alpha)[0]

    def glance(self, features, alpha):
        """The means, and the margin."""
        margin, outputs = self._run(_glance, features, alpha)
        return outputs[2], margin

    def sample(self, features, scale):
        return self._run(_sample, features, scale, address_of(self.random))[1][2]
