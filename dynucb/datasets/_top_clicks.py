"""Top-10 clicks: which of LastFM's most popular artists does this user listen to?"""

import numpy as np

from dynucb.datasets._contexts import Contexts
from dynucb.datasets._features import as_contexts, principal_components, read_only
from dynucb.datasets._files import PathLike
from dynucb.datasets._hetrec import lastfm
from dynucb.datasets._tables import Table
from dynucb.datasets._tagged import TaggedItems
from dynucb.validation import whole_number

_N_COMPONENTS = 9


def top_clicks(path: PathLike | TaggedItems | None = None, *, n_arms: int = 100) -> Contexts:
    r"""Build a click task from LastFM, in place of the Gradient-LinUCB paper's private data.

    The arms are the artists with the most listeners, and a user clicks those that she listens
    to. Her context is the mean feature vector of her other artists, cut to 9 principal
    components, scaled to length 1, with a constant 1 appended.

    Parameters
    ----------
    path : path or TaggedItems, optional
        As for `lastfm`, or what `lastfm` returned, which saves computing its features again.
    n_arms : int, default 100

    Returns
    -------
    Contexts
        An example per user, by ascending id. `arms` holds artist ids, most listeners first.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name, text in {
    ...         "tags.dat": "tagID,tagValue\n1,rock\n2,jazz",
    ...         "user_taggedartists.dat": "userID,artistID,tagID\n7,50,1\n8,60,2\n8,70,2",
    ...         "user_artists.dat": "userID,artistID\n7,50\n7,70\n8,60\n8,70",
    ...     }.items():
    ...         _ = pathlib.Path(folder, name).write_text(text)
    ...     data = top_clicks(folder, n_arms=1)
    >>> data.arms.tolist(), data.features.shape
    ([70], (2, 10))
    """
    from scipy.sparse import csr_array

    n_arms = whole_number("n_arms", n_arms)
    data = path if isinstance(path, TaggedItems) else lastfm(path)
    if data.name != "LastFM":
        raise ValueError(f"top_clicks is built from LastFM, but it was given {data.name}")
    listened = Table(data._files, "user_artists.dat", ["userID", "artistID"]).numbers()
    rows = np.unique(listened[:, 0], return_inverse=True)[1]
    artists, columns = np.unique(listened[:, 1], return_inverse=True)
    if n_arms > len(artists):
        raise ValueError(
            f"n_arms is {n_arms:,}, but {data._files.label('user_artists.dat')} has only "
            f"{len(artists):,} artists"
        )
    listens = csr_array((np.ones(len(rows)), (rows, columns))).sign()
    arms = np.argsort(-listens.sum(axis=0), kind="stable")[:n_arms]
    # The arms stay out of the context, which would otherwise give the clicks away.
    others = np.setdiff1d(np.flatnonzero(np.isin(artists, data.items)), arms)
    totals = listens[:, others] @ data.features[np.searchsorted(data.items, artists[others])]
    means = totals / np.maximum(listens[:, others].sum(axis=1), 1)[:, None]
    contexts = as_contexts(principal_components(means, _N_COMPONENTS))
    return Contexts(
        "Top-10 clicks", read_only(contexts), read_only(artists[arms]), listens[:, arms]
    )
