"""Texts as pretrained vectors: the mean of WordLlama's vectors for their tokens.

Its two files come with its package, so nothing is downloaded. They are read directly, since importing the
package takes more time and memory than they do.
"""

import json
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from core.common.arrays import Floats
from core.common.settings.content import ContentSettings
from core.content.meanings import Embed


@cache
def model() -> tuple[Any, Floats] | None:
    """Its tokenizer and a row for each token. None on a machine for which it has no build."""
    if not (package := find_spec("wordllama")):
        return None
    from tokenizers import Tokenizer

    folder = Path(str(package.origin)).parent
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers/l2_supercat_tokenizer_config.json"))
    return tokenizer, _mapped(folder / "weights/l2_supercat_256.safetensors", "embedding.weight")


def _mapped(path: Path, name: str) -> Floats:
    """A tensor where it lies in a safetensors file. That format's own library would copy it."""
    with path.open("rb") as file:
        tensor = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        start = file.tell() + tensor["data_offsets"][0]
    return np.asarray(np.memmap(path, {"F16": "<f2"}[tensor["dtype"]], "r", start, tuple(tensor["shape"])))


def embed(texts: Sequence[str]) -> Floats:
    loaded = model()
    assert loaded
    tokenizer, rows = loaded
    vectors = np.zeros((len(texts), rows.shape[1]), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        if tokens := tokenizer.encode(text, add_special_tokens=False).ids:
            vector[:] = rows[tokens].mean(axis=0, dtype=np.float32)
    return vectors


def embedder(settings: ContentSettings) -> Embed | None:
    return embed if settings.pretrained and model() else None
