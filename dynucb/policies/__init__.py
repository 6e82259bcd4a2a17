"""The policies. Import them from `dynucb`: the modules here are private."""

# Policies are listed to users in the order of these imports.
# isort: skip_file

from dynucb.policies._linucb import GradientLinUCB, LinUCB
from dynucb.policies._logistic import LogisticUCB
from dynucb.policies._dynucb import Clustering, DynUCB
from dynucb.policies._club import CLUB
from dynucb.policies._hierarchical import HierarchicalUCB
from dynucb.policies._auto import AutoUCB
from dynucb.policies._access import (
    emptied,
    engine_of,
    has_engine,
    is_learner,
    lock_of,
    overrides,
    restarted,
    save_within,
    snapshot_of,
    take_snapshot,
    take_state,
)
from dynucb.policies._bandit import Bandit
from dynucb.policies._baselines import Baseline, Popularity, Uniform, without_features
from dynucb.policies._goblin import GOBLin
from dynucb.policies._learner import Learner, Redirect, restore
from dynucb.policies._offers import arms_of, offered_items
from dynucb.policies._policy import KINDS, Policy
from dynucb.policies._protocol import (
    PolicyLike,
    call,
    is_policy,
    provides,
    runs_own_code,
    seeded_copy,
    settings_of,
    show,
)
from dynucb.policies._recommender import Recommender
from dynucb.policies._sharing import (
    Agreement,
    HubSide,
    Report,
    ShardSide,
    has_mixture,
    put_together,
    take_apart,
)
from dynucb.policies._steps import (
    SlateRewards,
    Visits,
    add_read_items,
    learn_logged,
    name_of,
    read_items,
    read_logged,
    read_rewards,
    read_visit,
    read_visits,
    serve_visits,
    warn_of_items,
)
from dynucb.policies._settings import describe, fixed_changes, summary_table
