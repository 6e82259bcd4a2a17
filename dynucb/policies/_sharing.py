"""What the shards of an `AutoUCB` or a `Recommender` have in common, and how they come to agree.

A hub is a policy without users. After a sync every shard holds the hub's settings, effects,
contexts and positions. So a shard's report, less the hub's own values, is what it has gained since.
The hub adds those gains, and its letter has the new values. Both cover only the items and the
contexts' keys that have had rows.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dynucb.engine import Kernel, Merge, adopt, mapped_owners, only_owners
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


class Sharing:
    """The shared side of a hub or of a shard."""

    def __init__(self, policy: Learner, users: Iterable[Snapshot] = ()) -> None:
        """`users` are adopted, and must have been through `mapped_owners`."""
        self._policy = policy
        for part in users:
            adopt(policy._engine, part)
        self._model.restart()
        self._fields.is_shard, self._synced = True, self._clock()

    @property
    def _model(self) -> Extended:
        model: Extended = self._policy._engine_model
        return model

    @property
    def _fields(self) -> Any:
        return self._model.state.fields

    @property
    def _watch(self) -> Any:
        return self._model.monitors.structs["watch"]

    def _clock(self) -> tuple[int, float, float]:
        return self._fields.n_updates, self._watch.log_kept, self._watch.log_gain

    def export(self, items: list[Id], keys: FloatArray) -> Snapshot:
        model, fields = self._model, self._fields
        header = {"n_updates": fields.n_updates, "n_users": len(model.state.index)}
        snapshot = Snapshot(header | {"is_alone": not fields.is_shard, "removed": []})
        model.export_fit(snapshot)
        snapshot.header["item_ids"], snapshot.arrays["keys"] = items, keys
        snapshot.header["jumps"]["last"] = 0.0  # It is one user's reward.
        if model.effects:
            snapshot.arrays["item_slots"] = model.enrol_items(items)
            model.effects.export(snapshot)
        if isinstance(model, CatalogModel):
            model.compact.export(snapshot)
            model.positions.export(snapshot)
            model.contexts.export_keys(snapshot, keys)
        return snapshot

    def release(self) -> None:
        """Make it an ordinary policy."""
        self._fields.is_shard = False

    # A shard's side.

    def start_counting(self) -> None:
        """The sums that trust goes by are the hub's. A shard has only what it has added."""
        for name in _TRUST:
            setattr(self._model.fit, name, 0.0)
        self._fields.is_shard, self._synced = True, self._clock()

    def expect(self, rows: int) -> None:
        """Call this before it learns. The hub's settings would not do for very many rows."""
        if self._fields.n_updates + rows > (1 + _ALONE) * self._synced[0]:
            self.release()

    def report(self, items: list[Id], keys: FloatArray, share: float) -> Snapshot:
        """What it holds, once it has done this share of the sweep."""
        if self._fields.is_shard:
            self._model.make_room(1)
            _KERNEL.sweep_to(self._model.state, share)
        report = self.export(items, keys)
        for name in self._model.tallies if share < 1 else ():
            del report.arrays[name]
        return report

    def receive(self, letter: Snapshot) -> None:
        model, fields, watch = self._model, self._fields, self._watch
        self._follow(letter.header["watch"])
        if letter.header["restarts"]:
            jumps = model.monitors.structs["jumps"]
            own = export_numbers(jumps)
            self._take_settings(letter)
            restore_numbers(jumps, own if own["count"] else letter.header["jumps"])
        self._set_counts(_counts_in(letter), letter.header["n_updates"])
        fields.met, watch.forgotten = -1, letter.header["watch"]["forgotten"]
        if model.effects:
            model.effects.overwrite(letter, model.enrol_items(letter.header["item_ids"]))
            model.effects.shrinkage.average([letter], [1.0])
        if isinstance(model, CatalogModel):
            model.compact.restore(letter)
            model.compact.outdate_effects()
            model.positions.restore(letter)
            model.contexts.overwrite(letter, evidence=True)
        self.start_counting()

    def _follow(self, target: dict[str, float]) -> None:
        """Take the hub's verdicts on a changing world. Its users keep any verdict of its own."""
        watch, wanted = self._watch, np.array([target["log_kept"], target["log_gain"]])
        own = np.array([watch.log_kept, watch.log_gain])
        if (own != wanted).any():
            factors = np.exp(wanted - own)
            self._apply_verdict(*np.where(own == self._synced[1:], factors, 1.0).tolist())
            self._model.fade_effects(*factors.tolist())
            watch.log_kept, watch.log_gain = wanted

    def _apply_verdict(self, kept: float, gain: float) -> None:
        self._model.settle()
        self._model.make_room(1)
        _KERNEL.adopt_verdict(self._model.state, kept, gain)
        self._model.settle()

    def _take_settings(self, snapshot: Snapshot) -> None:
        self._model.settle()
        self._model.restore_fit(snapshot)
        self._model.pooling.restore(snapshot)
        self._model.restart()

    def _set_counts(self, counts: FloatArray, n_updates: int, of_rows: int | None = None) -> None:
        """The reverse of `_counts_in`, for counts of so many rows, of which some may be lost."""
        fit, (mass, fresh, *entries), rows = self._model.fit, counts, of_rows or n_updates
        if mass > 0:
            fit.mass, fit.freshness = min(mass / rows, 1.0), min(fresh / mass, 1.0)
        self._model.monitors.arrays["entries"][:] = entries
        self._fields.n_updates = n_updates
        self._watch.forgotten = min(self._watch.forgotten, n_updates)

    # The hub's side.

    def combine(self, reports: Sequence[Snapshot], n_updates: int, is_whole: bool) -> Snapshot:
        """Add what the shards have gained, conclude their sweep if it `is_whole`, and write back.

        If a shard has noticed a change, or has refitted alone, all start their sweep again.
        """
        reports = sorted(reports, key=lambda report: report.header["n_updates"])
        items = list(dict.fromkeys(itertools.chain(*(r.header["item_ids"] for r in reports))))
        keys = np.unique(np.concatenate([report.arrays["keys"] for report in reports]))
        base = self.export(items, keys)
        gained = [report.header["n_updates"] - base.header["n_updates"] for report in reports]

        self._fade_trust(sum(gained))
        kept, gain = (_verdict(reports, base, name) for name in ("log_kept", "log_gain"))
        counts = self._add(reports, base, kept, gain)
        if alone := [report for report in reports if report.header["is_alone"]]:
            trust = {name: getattr(self._model.fit, name) for name in _TRUST}
            self._take_settings(alone[-1])
            restore_numbers(self._model.fit, export_numbers(self._model.fit) | trust)
        self._set_counts(counts, n_updates, base.header["n_updates"] + sum(gained))
        restore_numbers(self._model.monitors.structs["jumps"], reports[-1].header["jumps"])
        if any(gained):
            self._average(reports, gained)

        is_upset = bool(alone) or kept != 1 or gain != 1
        if is_whole and not is_upset:
            self._conclude(reports)
        letter = self.export(items, keys)
        for name in self._model.tallies:
            del letter.arrays[name]
        letter.header |= {"restarts": is_whole or is_upset, "is_upset": is_upset}
        letter.header |= {"factors": (kept, gain), "was_alone": bool(alone)}
        letter.header["n_users"] = sum(report.header["n_users"] for report in reports)
        return letter

    def pace(self, n_updates: int, n_users: int) -> float:
        """How many sweeps the rows since the last sync pay for, as they would in one process."""
        before = self._fields.n_updates
        least, most = (each * max(n_updates - before, 0) / max(n_users, 1) for each in _AUTO.VISITS)
        recent = (max(rows - self._watch.forgotten, 0) + 1 for rows in (n_updates, before))
        growth = math.log(next(recent) / next(recent))
        return float(min(max(growth / _AUTO.GROWTH, min(least, 1)), most))

    def _fade_trust(self, rows: int) -> None:
        (share, most), fit = _AUTO.MEMORY, self._model.fit
        recent = self._fields.n_updates + rows - self._watch.forgotten
        kept = math.exp(-rows / min(share * recent + 1, most))
        for name, power in _TRUST.items():
            setattr(fit, name, getattr(fit, name) * kept**power)

    def _add(self, reports: Sequence[Snapshot], base: Snapshot, kept: float, gain: float) -> Any:
        """Return the new counts. The gains of a shard that has changed its unit are added last."""
        self._change(kept, 1.0)
        is_converted = [_factor(report, base, "log_gain") != 1 for report in reports]
        for report in itertools.compress(reports, np.logical_not(is_converted)):
            self._add_one(report, base)
        self._change(1.0, gain)
        for report in itertools.compress(reports, is_converted):
            self._add_one(report, base)
        gains = (_counts_in(r) - _counts_in(base, _factor(r, base, "log_kept")) for r in reports)
        return _counts_in(base, kept) + sum(np.maximum(each, 0) for each in gains)

    def _change(self, kept: float, gain: float) -> None:
        if kept != 1 or gain != 1:
            self._apply_verdict(kept, gain)
            self._model.fade_effects(kept, gain)

    def _add_one(self, report: Snapshot, base: Snapshot) -> None:
        model, merge = self._model, Merge(report, base, *_NO_OWNERS)
        if report.header["n_updates"] == base.header["n_updates"]:
            return
        for name in _TRUST:
            setattr(model.fit, name, getattr(model.fit, name) + report.header["fit"][name])
        if model.effects:
            model.effects.blend(merge, model)
        if isinstance(model, CatalogModel):
            model.compact.lessen_novelties(report, base)
            model.positions.blend(merge)
            model.contexts.blend(merge)

    def _average(self, reports: Sequence[Snapshot], gained: Sequence[int]) -> None:
        """What does not add up. Where there is no mean either, the busiest shard decides."""
        model = self._model
        if model.effects:
            model.effects.shrinkage.average(reports, gained)
        if isinstance(model, CatalogModel):
            model.contexts.vocabulary.age(sum(gained))
            for report in reports:
                model.contexts.overwrite(report, evidence=False)
            learned = [r.arrays["attention"] for r in reports if r.header["learns_positions"]]
            if learned:
                model.positions.attention[:] = learned[-1]

    def _conclude(self, reports: Sequence[Snapshot]) -> None:
        model, tally = self._model, self._model.monitors.structs["tally"]
        for name, models in model.tallies.items():
            sums = np.sum([report.arrays[name] for report in reports], axis=0)
            models[: len(sums)].write("sums", sums)
        for part, struct, names in (
            ("fit", model.fit, _SWEPT),
            ("tally", tally, export_numbers(tally)),
        ):
            for name in names:
                setattr(struct, name, sum(report.header[part][name] for report in reports))
        squares = [report.arrays["column_squares"] for report in reports]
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


def _factor(report: Snapshot, base: Snapshot, name: str) -> float:
    return math.exp(report.header["watch"][name] - base.header["watch"][name])


def _verdict(reports: Sequence[Snapshot], base: Snapshot, name: str) -> float:
    """That of the busiest shard which has one."""
    return next((f for r in reversed(reports) if (f := _factor(r, base, name)) != 1), 1.0)


def _counts_in(snapshot: Snapshot, kept: float = 1.0) -> FloatArray:
    """What counts rows, as sums that add up, after a change that keeps this share of them."""
    fit = snapshot.header["fit"]
    mass = kept * fit["mass"] * snapshot.header["n_updates"]
    return np.array([mass, kept * fit["freshness"] * mass, *(kept * snapshot.arrays["entries"])])
