"""The one layer that holds addresses and calls kernels."""

from dynucb.engine._arm_tables import ArmScorer, add_row, arm_weights
from dynucb.engine._batches import Requests, choose_many, read_requests
from dynucb.engine._cache import compile_all, survey_cache
from dynucb.engine._cache_folders import folders, install_locator, write_fault
from dynucb.engine._change_of_basis import (
    carry_evidence,
    mapped_evidence,
    mapped_owners,
    ready_to_restore,
    with_reward,
)
from dynucb.engine._choosing import choose, probabilities
from dynucb.engine._clusters import Clusters
from dynucb.engine._compact_catalog import (
    PIECE,
    CompactCatalog,
    has_bits,
    new_mask,
    pieces,
    saved_features,
    set_bits,
    sparse_product,
    widened,
    words_for,
)
from dynucb.engine._contexts import ContextModels, pooled_usage, usage_of
from dynucb.engine._engine import Engine
from dynucb.engine._exploration import Rule
from dynucb.engine._fast_call import FastCall, has_fast_call
from dynucb.engine._feedback import Feedback, give_feedback, read_feedback, update
from dynucb.engine._forks import after_fork, new_lock
from dynucb.engine._friends import Friends
from dynucb.engine._gain import Gain, gain_since
from dynucb.engine._graph import Adjacency, Graph
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._intervals import interval, weights
from dynucb.engine._item_effects import ItemEffects
from dynucb.engine._item_index import ItemIndex
from dynucb.engine._kernels import Kernel, whole_vectors
from dynucb.engine._leaning import Leaning
from dynucb.engine._learning import learn
from dynucb.engine._memory import aligned_zeros, attach, link
from dynucb.engine._model import Merge, Model
from dynucb.engine._owners import MAX_COUNT, check_owners, only_owners
from dynucb.engine._playing import Play, RoundTable, align_rounds, check_rounds, column_arms
from dynucb.engine._pooling import Pooling
from dynucb.engine._positions import Positions
from dynucb.engine._raw_call import RawCall
from dynucb.engine._raw_choosing import (
    choose_raw,
    eligible_arms,
    rank_raw,
    raw_chances,
    raw_request,
)
from dynucb.engine._raw_learning import learn_raw, update_raw
from dynucb.engine._raw_model import RawModel
from dynucb.engine._raw_playing import RawPlay
from dynucb.engine._raw_rows import read_raw_columns, read_raw_row, read_raw_rows
from dynucb.engine._raw_transfers import erase_rows, lend, merge_raw
from dynucb.engine._recommending import Searcher, Visit
from dynucb.engine._records import Choices, new_record
from dynucb.engine._regressions import Regressions, squares_among_sums
from dynucb.engine._replay import LoggedRows, chances_in, replay
from dynucb.engine._requests import Request, read_request
from dynucb.engine._rounded_factors import RoundedFactors
from dynucb.engine._rows import Rows, check_rows, read_outcomes, read_rows
from dynucb.engine._scales import check_features, check_peak
from dynucb.engine._scoring import predict, score
from dynucb.engine._slate_call import ANONYMOUS, SlateCall
from dynucb.engine._slate_learning import SlateRows, credit, learn_slots, read_records
from dynucb.engine._snapshots import WORDS, export_engine, restore_engine
from dynucb.engine._state import MAX_FEATURES, State
from dynucb.engine._threads import optional_jobs, thread_count
from dynucb.engine._transfers import (
    add_gain,
    adopt,
    copy_all_but_evidence,
    copy_arms,
    count_rows,
    export_part,
)
from dynucb.engine._upkeep import add_arms, decay, erase, merge, remove_arm
from dynucb.kernels.catalog.compact import CONSTANT
from dynucb.kernels.catalog.scan import MOST_DIRECTIONS
from dynucb.kernels.clustering.clusters import CANCELLATION_LIMIT
from dynucb.kernels.explore.state import INDEX, PROPENSITY, RECORD_HEADER
from dynucb.kernels.jit.simd import LANES
