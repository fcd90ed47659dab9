import numpy as np
import pytest

from core.common.arrays import unit_rows
from core.common.errors import UserError
from storage.models.word_vectors import embedder

ROWS = {"golf": [1.0, 2.0], "Paris": [3.0, -4.0]}
TEXT = "".join(f"{word} {x} {y}\n" for word, (x, y) in ROWS.items()).encode()
BINARY = b"".join(word.encode() + b" " + np.array(row, "f4").tobytes() for word, row in ROWS.items())


def test_wordllama_loads_offline_and_knows_what_is_alike():
    pytest.importorskip("wordllama")
    guitar, piano, mortgage = unit_rows(embedder("wordllama", ())(["guitar", "piano", "mortgage"]))
    assert guitar @ piano > guitar @ mortgage + 0.1


@pytest.mark.parametrize("data", [TEXT, b"2 2\n" + TEXT, b"2 2\n" + BINARY], ids=["glove", "text", "binary"])
def test_a_file_of_vectors_is_read_in_any_format(tmp_path, data):
    (tmp_path / "vectors").write_bytes(data)
    assert embedder(str(tmp_path / "vectors"), ())(["golf", "paris", "zz"]).tolist() == [
        *ROWS.values(),
        [0, 0],
    ]


def test_a_fasttext_model_gives_vectors_to_words_that_it_never_saw(tmp_path):
    from gensim.models import fasttext

    model = fasttext.FastText([["golf", "club"]], vector_size=4, min_count=1, bucket=50)
    fasttext.save_facebook_model(model, str(tmp_path / "model.bin"))
    assert embedder(str(tmp_path / "model.bin"), ())(["golfer"])[0] == pytest.approx(model.wv["golfer"])


@pytest.mark.parametrize("source", ["lsa", "train"])
def test_trained_vectors_bring_together_words_that_keep_company(source):
    golf, club, flour = unit_rows(
        embedder(source, ["golf club tee", "flour oven dough"] * 200)(["golf", "club", "flour"])
    )
    assert golf @ club > golf @ flour


@pytest.mark.parametrize("texts", [[], ["", "the"], ["golf"]])
def test_latent_vectors_make_do_with_hardly_any_text(texts):
    golf, unknown = embedder("lsa", texts)(["golf", "zz"])
    assert (golf.any(), unknown.any()) == ("golf" in texts, False)


def test_what_is_no_file_of_vectors_is_refused(tmp_path):
    (tmp_path / "notes").write_text("these are not vectors\n")
    for name in ("notes", "missing"):
        with pytest.raises(UserError, match=name):
            embedder(str(tmp_path / name), ())(["golf"])
