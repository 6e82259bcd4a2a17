"""Past one machine, on Ray: `compare`, `fit` and `ShardedPolicy`. It needs the extra `ray`.

Call `ray.init` first. Nothing here starts Ray.
"""

from importlib.util import find_spec

if not (find_spec("ray") and find_spec("pyarrow")):
    raise ImportError(
        "dynucb.distributed needs Ray, with Ray Data. Install dynucb's extra, ray, or run: "
        'pip install "ray[data]"'
    )

from dynucb.distributed._compare import compare
from dynucb.distributed._fit import fit
from dynucb.distributed._fleet import Loss
from dynucb.distributed._recommender import ShardedRecommender
from dynucb.distributed._sharded import ShardedPolicy

__all__ = ["Loss", "ShardedPolicy", "ShardedRecommender", "compare", "fit"]
