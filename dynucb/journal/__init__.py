"""A ledger's folder: its tables, and how its decisions and events are written and read."""

from dynucb.journal._changes import SHARED, Change, change_of, erasure
from dynucb.journal._database import CHECKPOINT, PATIENCE, Database, State, exclusive
from dynucb.journal._entries import (
    PERSONAL,
    SHOWN,
    Entry,
    Visit,
    id_of,
    number_in,
    pack,
    restored,
    unpack,
)
from dynucb.journal._json import to_json
from dynucb.journal._migration import OLD_DATABASE, delete_old_files, import_old_files
from dynucb.journal._reading import count_usable, entries, is_ledger, reading, slots
from dynucb.journal._replica import (
    FRESH,
    Replica,
    current_policy,
    learner_of,
    load_checkpoint,
    logger,
)
