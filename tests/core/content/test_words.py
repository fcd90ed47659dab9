from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.content.words import keyword_id, keywords, language_of


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("en", "The guitars", "a GUITAR's"),
        ("de-AT", "die Häuser", "das Haus"),
        ("de", "Fahr\u00adrad", "Fahrrad"),
        ("fr", "les chevaux", "l'cheval"),
        ("es", "las canciones", "una canción"),
        ("it", "le chitarre", "della chitarra"),
        ("ru", "книги and guitars", "книга guitar"),
        ("zh", "ｇｕｉｔａｒｓ", "the guitar"),
        ("xx-unknown", "guitars", "guitar"),
    ],
)
def test_forms_of_a_word_give_one_keyword(language, one, other):
    assert keywords(one, language) == keywords(other, language) != []


def test_subjects_are_not_stop_words():
    assert len(keywords("computer information web home fire research system AI TV")) == 9


@pytest.mark.parametrize("language", ["en", "zh"])
def test_chinese_is_segmented_whatever_the_language(language):
    assert keywords("我们的周末骑行路线和Linux servers", language) == [
        "周末",
        "骑行",
        "路线",
        "linux",
        "server",
    ]
    assert keywords("茶", language) == ["茶"]


def test_japanese_keeps_kanji_and_katakana_words():
    assert keywords("東京のラーメンがおいしいです", "ja") == ["東京", "ラーメン"]


@pytest.mark.parametrize(
    ("text", "declared", "language"),
    [
        ("Der Hund ist nicht mit dem Ball in das Haus gelaufen, und sie auch nicht", "en", "de"),
        ("The dog ran into the house with the ball and was not seen again", "", "en"),
        ("Fahrräder", "de-DE", "de"),
        ("使用 apt 命令安装软件包", "", "zh"),
        ("東京のラーメンがおいしいです", "en", "ja"),
    ],
)
def test_the_text_overrules_the_declared_language_only_with_evidence(text, declared, language):
    assert language_of(text, declared) == language


def test_keyword_ids_never_change():
    assert keyword_id("123456789") == 0xCBF43926 % (2**31 - 1)  # CRC-32's published check value


def test_threads_agree():
    texts = [f"running{n}ing 软件包 connections{n}s" for n in range(400)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(keywords, texts)) == [keywords(text) for text in texts]


@given(
    st.text(st.characters(exclude_categories=())), st.sampled_from(["en", "de", "tr", "ja", "zh", "hi", ""])
)
def test_any_text_gives_stems_with_no_spaces(text, language):
    for stem in keywords(text, language):
        assert stem.split() == [stem]
        assert 0 <= keyword_id(stem) < 2**31 - 1
