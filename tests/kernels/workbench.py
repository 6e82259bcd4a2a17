"""One ridge model and one offer, with the routines that work on them callable from Python."""

import numpy as np

from dynucb.engine._memory import address_of, aligned_zeros
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats, Singles, view
from dynucb.kernels.linalg import layout
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.float32_bound import bound_in_float32
from dynucb.kernels.linalg.layout import Model
from dynucb.kernels.linalg.mean_bound import bound_by_means
from dynucb.kernels.linalg.posterior import sample_scores
from dynucb.kernels.linalg.products import solve, trace_of_inverse, variance_of
from dynucb.kernels.linalg.shortlist import shortlist
from dynucb.kernels.linalg.sums import (
    add_scaled_sums,
    clear_sums,
    multiply_gram,
    sum_at,
    trace_of_gram,
)
from dynucb.kernels.linalg.tiles import score_tiles
from dynucb.kernels.linalg.update import update_factor, update_model, update_sums
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random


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
def _score(model: Model, candidates: Candidates, alpha: float, work: Floats) -> None:
    score_tiles(model, candidates, alpha, np.nan, work)


@entry
def _bound_in_float32(model: Model, candidates: Candidates, alpha: float, work: Floats) -> int:
    return bound_in_float32(model, model.weights, candidates, alpha, 0.0, view(Singles, 0), work)


@entry
def _bound_by_means(model: Model, candidates: Candidates, alpha: float, work: Floats) -> float:
    return bound_by_means(model, candidates, alpha, work)


@entry
def _shortlist(candidates: Candidates, margin: float) -> int:
    return shortlist(candidates, margin)


@entry
def _sample(
    model: Model, candidates: Candidates, scale: float, random: Random, work: Floats
) -> None:
    sample_scores(model, candidates, scale, random, work)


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
    candidates = Candidates(count=len(scores), places=places, scores=address_of(padded))
    return _shortlist(address_of(candidates), margin), candidates.level, candidates.leader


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
        candidates = Candidates(count=count, features=address_of(features), items=address_of(items))
        candidates.places = 1
        candidates.means, candidates.widths, candidates.scores = map(address_of, outputs)
        result = kernel(
            address_of(self.memory), address_of(candidates), *arguments, address_of(self.work)
        )
        return result, outputs[:, :count]

    def score(self, features, alpha):
        """The means, widths and scores."""
        return self._run(_score, features, alpha)[1]

    def bound_in_float32(self, features, alpha):
        return self._run(_bound_in_float32, features, alpha)[0]

    def bound_by_means(self, features, alpha):
        """The means, and the margin."""
        margin, outputs = self._run(_bound_by_means, features, alpha)
        return outputs[2], margin

    def sample(self, features, scale):
        return self._run(_sample, features, scale, address_of(self.random))[1][2]
