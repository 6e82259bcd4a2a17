"""A recommender's items: their descriptions, the features made of those, and filters on them."""

from dynucb.catalog._catalog import Catalog, sample_of, saved_history
from dynucb.catalog._descriptions import Rows, read_descriptions, saved_descriptions, some_of
from dynucb.catalog._projection import Projection, mapping
