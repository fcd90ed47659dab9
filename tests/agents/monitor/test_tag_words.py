from agents.monitor.http.tag import translations
from core.ranking.reasons import _REASONS


def test_every_language_has_every_sentence_and_every_reason():
    tables = translations()
    for table in tables.values():
        assert table.keys() == tables["de"].keys() >= _REASONS.keys()
        assert all(english.count("{}") == text.count("{}") for english, text in table.items())
