"""Word vectors: WordLlama's, the operator's own, or trained on the sites' text. Each loads only when used."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from core.common.arrays import Floats
from core.common.errors import UserError
from core.content.words import words as words_of
from storage.models import pretrained

TRAINED_DIMENSIONS = 100
TRAINING_WORDS = 5_000_000  # seen over all epochs, within 5 to 50 of them


def embedder(source: str, texts: Iterable[str]) -> Callable[[Sequence[str]], Floats]:
    """`source` is as the setting `audience.vectors` has it. Only `lsa` and `train` read the `texts`."""
    has_wordllama = find_spec("wordllama") is not None
    if source == "lsa" or (source == "auto" and not has_wordllama):
        latent = cache(lambda: _latent(texts))
        return lambda words: latent()(words)
    if source in ("auto", "wordllama"):
        if not has_wordllama:
            raise UserError("wordllama is not installed: it has no build for every machine. Use auto or lsa.")
        return pretrained.embed
    if source != "train" and not source.startswith("hub:") and not Path(source).is_file():
        raise UserError(
            f"There is no file {source}. Word vectors are auto, wordllama, lsa, train, hub:NAME or a file."
        )
    vectors = cache(lambda: _keyed_vectors(source, texts))
    return lambda words: _rows(vectors(), words)


def _latent(texts: Iterable[str]) -> Callable[[Sequence[str]], Floats]:
    from core.audience.lsa import LatentVectors

    return LatentVectors(texts)


def _rows(vectors: Any, words: Sequence[str]) -> Floats:
    rows = np.zeros((len(words), vectors.vector_size), np.float32)
    for row, word in zip(rows, words, strict=True):
        if spelling := next((each for each in (word, word.title(), word.upper()) if each in vectors), None):
            row[:] = vectors[spelling]
    if not rows.any():
        raise UserError("The word vectors have none of the sites' words. Are they for another language?")
    return rows


def _keyed_vectors(source: str, texts: Iterable[str]) -> Any:
    try:
        from gensim import models
    except ImportError:
        raise UserError(
            "These word vectors need the vectors extra, and Python 3.13 or older. "
            'In the clone, run: pip install ".[vectors]". Or use auto or lsa.'
        ) from None
    if source == "train":
        sentences = [words_of(text, "") for text in texts]
        epochs = min(max(TRAINING_WORDS // (1 + sum(map(len, sentences))), 5), 50)
        options = {"sg": 1, "min_count": 1, "workers": 1, "hashfxn": lambda word: zlib.crc32(word.encode())}
        return models.Word2Vec(sentences, vector_size=TRAINED_DIMENSIONS, epochs=epochs, **options).wv
    try:
        if source.startswith("hub:"):
            from gensim import downloader

            return _read(downloader.load(source.removeprefix("hub:"), return_path=True))
        return _read(source)
    except (OSError, ValueError, EOFError, NotImplementedError) as error:
        raise UserError(f"The word vectors {source} can't be read: {str(error)[:200]}") from None


def _read(path: str) -> Any:
    """The first line tells the formats apart. gensim's own is a pickle, and is never loaded."""
    from gensim import models, utils

    with utils.open(path, "rb") as file:
        first, second = file.readline(100_000), file.readline(100_000)
    if first.startswith(b"\xba\x16\x4f\x2f"):  # fastText's magic number
        return models.fasttext.load_facebook_vectors(path)
    header = first.split()
    if not (len(header) == 2 and header[0].isdigit() and header[1].isdigit()):
        return models.KeyedVectors.load_word2vec_format(path, no_header=True)  # GloVe
    binary = len(second.split()) != int(header[1]) + 1 or not second.partition(b" ")[2].isascii()
    return models.KeyedVectors.load_word2vec_format(path, binary=binary)
