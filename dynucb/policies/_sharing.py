"""What the shards of an `AutoUCB` or a `Recommender` have in common, and how they come to agree.

A hub is a policy without users. After a sync every shard holds the hub's settings, effects,
contexts and positions. So a shard's report, less the hub's own values, is what it has gained since.
The hub adds those gains, and sends back the new values. Both cover only the items and the
contexts' keys that have had rows.
"""

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from dynucb.engine import Kernel, Merge, adopt, mapped_owners, only_owners, pooled_usage, usage_of
from dynucb.policies._catalog_model import CatalogModel
from dynucb.policies._effects import Extended
from dynucb.policies._learner import Learner, restore
from dynucb.policies._mixture import FEW_USERS
from dynucb.policies._monitors import export_numbers, restore_numbers
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, Id

_KERNEL, _AUTO = Kernel("sharing", "clustering"), Kernel("auto")
_TRUST = {"agreement": 1, "boldness": 1, "doubt": 2}  # the power of the fading in each
_SWEPT = "rows", "lengths", "powers", "unexplained", "explained", "explained_by_clusters"
_OF_ALARM = {"length", "noise", "origin"}  # A trial's other fields are sums.
_NO_OWNERS = np.zeros(0, np.int64), np.zeros(0, bool)
#: A shard that learns this share of all earlier rows before a sync refits the settings by itself.
_ALONE = 0.5


def has_mixture(policy: Learner) -> bool:
    return isinstance(policy._engine_model, Extended)


def take_apart(policy: Learner) -> tuple[Any, Snapshot]:
    """A copy without users, and its users. The caller holds the lock."""
    model, whole = policy._engine_model, policy._snapshot()
    if model.leaning and len(model.leaning.pairs()):
        raise ValueError(
            "a policy with friends cannot be sharded, since friends would be on different shards. "
            "Make it without them, or serve it from one process."
        )
    settled = Snapshot(whole.header, model.comparable(whole, whole).arrays)
    has_rows = settled.arrays["owner_n_rows"] > 0
    nobody = mapped_owners(only_owners(whole, has_rows & False), np.eye(model.state.dim + 1))
    header = whole.header | {"ids": [], "swept_slots": 0, "cursor": 0, "end": 0}
    header.pop("friend_ids", None)
    arrays = whole.arrays | nobody.arrays | dict.fromkeys(["slots", "free"], _NO_OWNERS[0])
    return restore(Snapshot(header, arrays), "the policy"), only_owners(settled, has_rows)


class Report(NamedTuple):
    """What a shard holds."""

    shared: Snapshot
    usage: FloatArray  # of the contexts' keys since the last letter, as `usage_of` gives it
    n_users: int
    was_alone: bool  # whether it has refitted the settings by itself


class Agreement(NamedTuple):
    """What the hub holds once it has added the reports, and so what each shard is to hold."""

    shared: Snapshot
    kept: float  # the verdict on a changing world, or 1 and 1
    gain: float
    restarts: bool  # whether the settings are new, so that the sweep starts again
    has_concluded: bool  # whether they come from a whole sweep


class _Side:
    """The shared part of a hub's policy, or of a shard's."""

    def __init__(self, policy: Learner, users: Iterable[Snapshot] = ()) -> None:
        """`users` are adopted, and must have been through `mapped_owners`."""
        self._policy = policy
        for part in users:
            adopt(policy._engine, part)
        self._model.restart()
        self._fields.is_shard = self._fields.waits = True

    @property
    def _model(self) -> Extended:
        model: Extended = self._policy._engine_model
        return model

    @property
    def _fields(self) -> Any:
        return self._model.state.fields

    def _struct(self, name: str) -> Any:
        return self._model.monitors.structs[name]

    def _export(self, items: list[Id], keys: FloatArray, with_sweep: bool = False) -> Snapshot:
        model = self._model
        snapshot = Snapshot({"n_updates": self._fields.n_updates, "item_ids": items, "removed": []})
        model.export_fit(snapshot)
        for name in () if with_sweep else model.tallies:
            del snapshot.arrays[name]
        for name in "jumps", "trial":
            snapshot.header[name]["last"] = 0.0  # It is one user's reward.
        if model.effects:
            snapshot.arrays["item_slots"] = model.enrol_items(items)
            model.effects.export(snapshot)
        if isinstance(model, CatalogModel):
            model.compact.export(snapshot)
            model.positions.export(snapshot)
            model.contexts.export_keys(snapshot, keys)
        return snapshot

    def _take_settings(self, snapshot: Snapshot) -> None:
        self._model.restore_fit(snapshot)
        self._model.pooling.restore(snapshot)
        self._model.restart()

    def _set_counts(self, counts: FloatArray, rows: int) -> None:
        """The reverse of `_counts_in`, for counts of so many rows."""
        fit, (mass, fresh, *entries) = self._model.fit, counts
        if mass > 0:
            fit.mass, fit.freshness = min(mass / rows, 1.0), min(fresh / mass, 1.0)
        self._model.monitors.arrays["entries"][:] = entries


def put_together(shared: Learner, users: Iterable[Snapshot]) -> None:
    """Make a copy of a hub's policy an ordinary one, with these users."""
    _Side(shared, users)
    shared._engine.state.fields.is_shard = shared._engine.state.fields.waits = False


class ShardSide(_Side):
    def __init__(self, policy: Learner, users: Iterable[Snapshot]) -> None:
        super().__init__(policy, users)
        self._start_counting()

    def _start_counting(self) -> None:
        """The sums that trust goes by are the hub's. A shard has only what it has added."""
        for name in _TRUST:
            setattr(self._model.fit, name, 0.0)
        self._fields.waits, self._synced = True, self._fields.n_updates
        self._items, self._usage = dict[Id, None](), pooled_usage([])

    def expect(self, rows: int, items: Iterable[Id], pairs: FloatArray | None = None) -> None:
        """Call this before it learns so many rows, of these items and with these contexts."""
        self._items |= dict.fromkeys(items)
        if pairs is not None and len(pairs):
            self._usage = pooled_usage([self._usage, usage_of(pairs)])
        if self._fields.n_updates + rows > (1 + _ALONE) * self._synced:
            self._fields.waits = False

    def report(self, share: float) -> Report:
        """Once it has done this share of the sweep."""
        model, waits = self._model, bool(self._fields.waits)
        if waits:
            model.make_room(1)
            _KERNEL.sweep_to(model.state, share)
        shared = self._export(list(self._items), self._usage[:, 0], with_sweep=share >= 1)
        return Report(shared, self._usage, len(model.state.index), not waits)

    def receive(self, agreed: Agreement) -> None:
        model, fields, shared = self._model, self._fields, agreed.shared
        self._follow(agreed)
        if agreed.restarts:
            own = export_numbers(jumps := self._struct("jumps"))
            self._take_settings(shared)
            restore_numbers(jumps, own if own["count"] else shared.header["jumps"])
        fields.n_updates, fields.met = shared.header["n_updates"], -1
        self._set_counts(_counts_in(shared), fields.n_updates)
        self._struct("watch").forgotten = shared.header["watch"]["forgotten"]
        if model.effects:
            model.effects.overwrite(shared, model.enrol_items(shared.header["item_ids"]))
            model.effects.shrinkage.average([shared], [1.0])
        if isinstance(model, CatalogModel):
            model.compact.restore(shared)
            model.compact.outdate_effects()
            model.positions.restore(shared)
            model.contexts.vocabulary.age(max(fields.n_updates - self._synced, 0))
            model.contexts.overwrite(shared, evidence=True)
        self._start_counting()

    def _follow(self, agreed: Agreement) -> None:
        """Take the hub's verdict, or else go on with its trial."""
        model, trial, common = self._model, self._struct("trial"), agreed.shared.header["trial"]
        if common["length"]:
            last = trial.last if trial.length else self._struct("jumps").last
            restore_numbers(trial, common | {"last": last})
        elif trial.length or agreed.kept != 1 or agreed.gain != 1:
            model.make_room(1)
            _KERNEL.adopt_verdict(model.state, agreed.kept, agreed.gain)
            model.settle()
            model.fade_effects(agreed.kept, agreed.gain)


class HubSide(_Side):
    @property
    def has_new_trial(self) -> bool:
        """Whether an alarm waits for the first rows that can tell what has changed."""
        return bool(self._struct("trial").length and not self._struct("trial").rows)

    def pace(self, n_updates: int, n_users: int) -> float:
        """How many sweeps the rows since the last sync pay for, as they would in one process."""
        rows = max(n_updates - self._fields.n_updates, 0)
        least, most = (visits * rows / max(n_users, 1) for visits in _AUTO.VISITS)
        growth = math.log1p(rows / (self._recent_rows() + 1))
        return float(min(max(growth / _AUTO.GROWTH, min(least, 1)), most))

    def _recent_rows(self) -> float:
        return float(self._fields.n_updates - self._struct("watch").forgotten)

    def combine(self, reports: Sequence[Report], n_updates: int, is_whole: bool) -> Agreement:
        """Add what the shards have gained, judge their trial, and conclude a sweep that `is_whole`.

        `n_updates` leaves out the rows that shards have lost.
        """
        reports = sorted(reports, key=lambda report: report.shared.header["n_updates"])
        held, usage = [report.shared for report in reports], pooled_usage(r.usage for r in reports)
        items = list(dict.fromkeys(item for each in held for item in each.header["item_ids"]))
        base = self._export(items, usage[:, 0])
        if alone := [report.shared for report in reports if report.was_alone]:
            self._take_settings(alone[-1])
        self._add(held, base, usage)
        self._fields.n_updates, watch = n_updates, self._struct("watch")
        watch.forgotten = min(watch.forgotten, n_updates)

        kept, gain = self._judge(held, base)
        is_upset = bool(alone) or kept != 1 or gain != 1
        if concludes := is_whole and not is_upset:
            self._conclude(held)
        return Agreement(
            self._export(items, usage[:, 0]), kept, gain, is_whole or is_upset, concludes
        )

    def _add(self, held: Sequence[Snapshot], base: Snapshot, usage: FloatArray) -> None:
        """The busiest shard comes last, and decides what neither adds up nor has a mean."""
        model, before, (share, most) = self._model, base.header["n_updates"], _AUTO.MEMORY
        busy = [each for each in held if each.header["n_updates"] > before]
        gained = [each.header["n_updates"] - before for each in busy]
        kept = math.exp(-sum(gained) / min(share * (self._recent_rows() + sum(gained)) + 1, most))
        for name, power in _TRUST.items():
            added = sum(each.header["fit"][name] for each in busy)
            setattr(model.fit, name, kept**power * base.header["fit"][name] + added)
        added = sum(np.maximum(_counts_in(each) - _counts_in(base), 0) for each in busy)
        self._set_counts(_counts_in(base) + added, before + sum(gained))
        jumps = sorted((each.header["jumps"] for each in busy or held), key=itemgetter("size"))
        restore_numbers(self._struct("jumps"), jumps[len(jumps) // 2])

        merges = [Merge(each, base, *_NO_OWNERS) for each in busy]
        if model.effects and busy:
            for merge in merges:
                model.effects.blend(merge, model)
            model.effects.shrinkage.average(busy, gained)
        if isinstance(model, CatalogModel):
            for merge in merges:
                model.compact.lessen_novelties(merge.other, base)
                model.positions.blend(merge)
                model.contexts.blend(merge)
                model.contexts.overwrite(merge.other, evidence=False)
                if merge.other.header["learns_positions"]:
                    model.positions.attention[:] = merge.other.arrays["attention"]
            model.contexts.add_usage(base, usage)
            model.contexts.vocabulary.age(sum(gained))

    def _judge(self, held: Sequence[Snapshot], base: Snapshot) -> tuple[float, float]:
        """One shard's alarm starts a trial on all, since its own rows may be a few users'."""
        model, trial, before = self._model, self._struct("trial"), base.header["trial"]
        trials, longest = [each.header["trial"] for each in held], before["length"] or math.inf
        if alarms := [each for each in trials if 0 < each["length"] < longest]:
            loudest = min(alarms, key=itemgetter("length"))
            restore_numbers(trial, dict.fromkeys(before, 0.0) | {k: loudest[k] for k in _OF_ALARM})
            return 1.0, 1.0
        if not trial.length:
            return 1.0, 1.0
        for name in before.keys() - _OF_ALARM:
            gains = (each[name] - before[name] for each in trials if each["length"])
            setattr(trial, name, before[name] + sum(gains))
        model.make_room(1)
        _KERNEL.judge_trial(model.state)
        kept, gain = self._struct("watch").kept, self._struct("watch").gain
        model.settle()
        model.fade_effects(kept, gain)
        return kept, gain

    def _conclude(self, held: Sequence[Snapshot]) -> None:
        model, tally = self._model, self._struct("tally")
        for name, models in model.tallies.items():
            sums = np.sum([each.arrays[name] for each in held], axis=0)
            models[: len(sums)].write("sums", sums)
        for name in _SWEPT:
            setattr(model.fit, name, sum(each.header["fit"][name] for each in held))
        for name in export_numbers(tally):
            setattr(tally, name, sum(each.header["tally"][name] for each in held))
        squares = [each.arrays["column_squares"] for each in held]
        model.monitors.arrays["column_squares"][:] = np.sum(squares, axis=0)
        model.make_room(1)
        _KERNEL.conclude_sweep(model.state)

    def forget(self, n_users: int) -> bool:
        """The hub's part in erasing one of so many users. Return whether to refit at once."""
        if isinstance(self._model, CatalogModel):
            self._model.contexts.erase_values()
        if is_few := n_users <= FEW_USERS:
            self._model.fit.length = self._model.fit.power = 1.0
            self._model.monitors.erase_recent()
        return is_few


def _counts_in(snapshot: Snapshot) -> FloatArray:
    """What counts rows, as sums that add up."""
    fit = snapshot.header["fit"]
    mass = fit["mass"] * snapshot.header["n_updates"]
    return np.array([mass, fit["freshness"] * mass, *snapshot.arrays["entries"]])
