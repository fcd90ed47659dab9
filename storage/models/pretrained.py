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
def _folder() -> Path | None:
    """None on a machine for which it has no build."""
    package = find_spec("wordllama")
    return Path(str(package.origin)).parent if package else None


@cache
def _tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / "tokenizers/l2_supercat_tokenizer_config.json"))


def _rows(folder: Path) -> Floats:
    """One for each token, mapped where they lie for as long as they are used. safetensors would copy them."""
    with (folder / "weights/l2_supercat_256.safetensors").open("rb") as file:
        tensor = json.loads(file.read(int.from_bytes(file.read(8), "little")))["embedding.weight"]
        start = file.tell() + tensor["data_offsets"][0]
        return np.asarray(
            np.memmap(file, {"F16": "<f2"}[tensor["dtype"]], "r", start, tuple(tensor["shape"]))
        )


def embed(texts: Sequence[str]) -> Floats:
    folder = _folder()
    assert folder
    tokenizer, rows = _tokenizer(folder), _rows(folder)
    vectors = np.zeros((len(texts), rows.shape[1]), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        if tokens := tokenizer.encode(text, add_special_tokens=False).ids:
            vector[:] = rows[tokens].mean(axis=0, dtype=np.float32)
    return vectors


def embedder(settings: ContentSettings) -> Embed | None:
    """It loads the tokenizer, so that processes forked afterwards share that."""
    return embed if settings.pretrained and (folder := _folder()) and _tokenizer(folder) else None
