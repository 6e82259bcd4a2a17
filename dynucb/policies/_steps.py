"""A recommender's methods in two steps, for shards: one process reads the input, and others act."""

from dynucb.catalog import Rows
from dynucb.decisions import Slate
from dynucb.policies._catalog_changes import add_items, read_items, warn_of_items
from dynucb.policies._recommender import Recommender
from dynucb.policies._slate_feedback import SlateRewards, read_logged, read_rewards
from dynucb.policies._slate_feedback import learn as learn_logged
from dynucb.policies._slates import Visits, name_of, read_visit, read_visits, recommend_many
from dynucb.validation import Id

__all__ = [
    "SlateRewards",
    "Visits",
    "add_read_items",
    "learn_logged",
    "name_of",
    "read_items",
    "read_logged",
    "read_rewards",
    "read_visit",
    "read_visits",
    "serve_visits",
    "warn_of_items",
]


def add_read_items(
    policy: Recommender,
    items: tuple[list[Id], list[Rows] | None, dict[float, str]],
    users: int | None,
) -> None:
    """What `read_items` returned. The projection is fitted again only if `users` is given."""
    policy._replace_engine(add_items(policy._engine, *items, users))


def serve_visits(policy: Recommender, visits: Visits) -> list[Slate]:
    return recommend_many(policy._engine, policy._fast, visits)
