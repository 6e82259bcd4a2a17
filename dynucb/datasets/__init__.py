"""Public and synthetic data sets, each of which deals `Rounds` for `simulate`."""

from dynucb.datasets._classification import classification, digits
from dynucb.datasets._contexts import Contexts
from dynucb.datasets._download import DownloadError
from dynucb.datasets._hetrec import delicious, lastfm
from dynucb.datasets._planted import PlantedCommunities, planted
from dynucb.datasets._shuttle import shuttle
from dynucb.datasets._tagged import TaggedItems
from dynucb.datasets._top_clicks import top_clicks

__all__ = [
    "Contexts",
    "DownloadError",
    "PlantedCommunities",
    "TaggedItems",
    "classification",
    "delicious",
    "digits",
    "lastfm",
    "planted",
    "shuttle",
    "top_clicks",
]
