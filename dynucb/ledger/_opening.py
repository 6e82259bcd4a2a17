"""Make a folder, migrate an old one, or open one as it is. The caller holds `exclusive`."""

import copy
from typing import Any

from dynucb.journal import (
    CHECKPOINT,
    OLD_DATABASE,
    Database,
    Replica,
    delete_old_files,
    import_old_files,
    learner_of,
    load_checkpoint,
)
from dynucb.ledger._checkpoints import delete_leftovers
from dynucb.logs import EncodedPolicy, restore_encoded
from dynucb.notices import warn
from dynucb.policies import Redirect, engine_of, is_learner
from dynucb.validation import flag, one_of, real_number, stable_hash, whole_number

DEFAULTS = {
    "timeout": 3600.0,
    "hold": "auto",
    "retention": 90 * 86_400.0,
    "max_decisions": 10_000_000,
    "checkpoint_every": 300.0,
}


def read_settings(**given: Any) -> dict[str, Any]:
    """Those that are not None, checked."""
    settings = {name: value for name, value in given.items() if value is not None}
    for name, value in settings.items():
        if name == "hold":
            settings[name] = (
                one_of(name, value, ["auto"]) if isinstance(value, str) else flag(name, value)
            )
        elif name == "max_decisions":
            settings[name] = whole_number(name, value, 1, 2**62)
        else:
            seconds = value.total_seconds() if hasattr(value, "total_seconds") else value
            settings[name] = real_number(name, seconds, 0 if name == "retention" else 1e-6, 1e12)
    return settings


def open_folder(
    database: Database, make: Any, given: dict[str, Any]
) -> tuple[Replica, dict[str, Any]]:
    """A replica that has caught up, and the folder's settings."""
    folder, policy = database.folder, None
    path = folder / CHECKPOINT
    if not path.exists():
        (policy := _made(make)).save(path)
    if not database.has_tables():
        with database.synced():
            database.make_tables()
            if is_old := (folder / OLD_DATABASE).exists():
                saved, *_ = load_checkpoint(folder, restore_encoded)
                import_old_files(database, learner_of(saved).n_updates)
            database.set(**DEFAULTS, has_old_files=is_old)
    settings = database.settings() | given
    if policy is not None:
        given = given | {"subclass": _subclass_of(policy)}
        if settings["saved"]:
            warn(f"{path} was missing, so a new policy takes its place.")
    elif subclass := settings.get("subclass"):
        if make is None:
            warn(f"{folder} was made for a {subclass}. Without its function, no override runs.")
        else:
            policy = _made(make)
    if settings["has_old_files"]:
        delete_old_files(folder)
    delete_leftovers(folder)
    replica = Replica(database, restore_encoded, policy)
    replica.catch_up()
    with database:
        database.set(**given, has_old_files=False, opened=settings["opened"] + 1)
    engine, opened = engine_of(replica.learner), settings["opened"]
    if (seed := engine.state.seed) is None or opened:
        engine.reseed(None if seed is None else stable_hash(opened, seed))
    return replica, settings


def _made(make: Any) -> Any:
    policy = make() if callable(make) else make
    if not (is_learner(policy) or isinstance(policy, EncodedPolicy)):
        raise TypeError(
            "a ledger needs a policy that can be saved, such as a Bandit, a Recommender or a "
            f"LinUCB, but it got {policy!r:.80}"
        )
    is_taken = isinstance(learner_of(policy).update, Redirect)  # by another ledger
    return copy.deepcopy(policy) if is_taken else policy


def _subclass_of(policy: Any) -> str | None:
    kind = type(policy)
    return None if kind.__module__.startswith("dynucb.") else kind.__name__
