"""The raw descriptions of HetRec's items, in the order of the data set's item table."""

from pathlib import Path

import numpy as np
import pandas as pd

from dynucb.datasets import TaggedItems

MODEL, TOKENS, BATCH = "Xenova/all-MiniLM-L6-v2", 48, 64
EMBEDDINGS = Path(__file__).parents[2] / "build" / "minilm.npy"
#: For each data set: its folder, the file that ties items to tags, and that file's item column.
FILES = {
    "LastFM": ("hetrec2011-lastfm-2k", "user_taggedartists.dat", "artistID"),
    "Delicious": ("hetrec2011-delicious-2k", "bookmark_tags.dat", "bookmarkID"),
}


def _read(file: Path, encoding: str) -> pd.DataFrame:
    return pd.read_csv(file, sep="\t", encoding=encoding, quoting=3, keep_default_na=False)


def tags_of(data: TaggedItems, root: Path) -> list[list[str]]:
    """Each item's tags as people typed them, the most used first."""
    folder, file, item = FILES[data.name.split()[0]]
    texts = dict(_read(root / folder / "tags.dat", "latin-1").to_numpy().tolist())
    counted = _read(root / folder / file, "latin-1").value_counts([item, "tagID"]).reset_index()
    lists = counted.groupby(item)["tagID"].agg(list)
    return [[texts[tag] for tag in lists[number]] for number in data.items.tolist()]


def embeddings_of(data: TaggedItems, root: Path, cache: Path) -> np.ndarray:
    """LastFM's names and tags through all-MiniLM-L6-v2, which is downloaded once."""
    if not cache.exists():
        artists = _read(root / FILES["LastFM"][0] / "artists.dat", "utf-8")
        names = artists.set_index("id")["name"].reindex(data.items, fill_value="")
        lines = zip(names, tags_of(data, root), strict=True)
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, _embed([f"{name}: {', '.join(tags)}" for name, tags in lines]))
    return np.load(cache)


def _embed(texts: list[str]) -> np.ndarray:
    """The mean over tokens, at length 1, as in sentence-transformers."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession, SessionOptions
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    options, ids = SessionOptions(), np.zeros((len(texts), TOKENS), np.int64)  # 0 is padding.
    options.intra_op_num_threads = 1
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
    for row, text in zip(ids, texts, strict=True):
        *words, end = filter(None, tokenizer.encode(text).ids)
        row[: len(words[: TOKENS - 1]) + 1] = [*words[: TOKENS - 1], end]
    vectors, lengths = np.empty((len(texts), 384), np.float32), (ids > 0).sum(axis=1)
    for some in np.array_split(lengths.argsort(), len(texts) // BATCH):
        batch = ids[some, : lengths[some].max()]
        given = {"input_ids": batch, "attention_mask": np.sign(batch), "token_type_ids": 0 * batch}
        vectors[some] = np.einsum("btd,bt->bd", model.run(None, given)[0], batch > 0)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
