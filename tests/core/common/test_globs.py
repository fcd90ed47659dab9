import pytest

from core.common.globs import compile_globs


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("/News/*", True),
        ("/news/café", True),
        ("*.org/*?id=[1]", True),
        ("http://example.org/news/*", True),
        ("/news", False),
        ("/caf*", False),
        ("other.org/*", False),
    ],
)
def test_a_pattern_matches_a_path_or_a_whole_url(pattern, matches):
    assert compile_globs([pattern])("https://www.example.org/news/caf%C3%A9?id=[1]") == matches
