import re

import pytest

from console.daemon import settings_file
from core.common.errors import UserError
from core.common.settings import Settings


def test_the_commented_values_are_the_defaults(tmp_path):
    uncommented, count = re.subn(r"^# (\w+ = )", r"\1", settings_file.template(), flags=re.MULTILINE)
    (tmp_path / "s.toml").write_text(uncommented)
    assert count > 40
    assert settings_file.load(tmp_path / "s.toml") == Settings()


def test_sites_are_remembered_and_comments_kept(tmp_path):
    file = tmp_path / "s.toml"
    settings_file.load(file)
    settings_file.save_sites(file, ["https://example.org"])
    assert settings_file.load(file).sites == ("https://example.org",)
    assert "# Where the ad server listens." in file.read_text()


def test_a_site_in_another_spelling_is_not_added_twice():
    known = ["http://example.org", "https://example.org/blog"]
    assert settings_file.with_sites(known, ["https://other.example", "https://example.org/"]) == (
        "https://example.org/",
        "https://example.org/blog",
        "https://other.example",
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[server]\nprot = 1", "server.prot: unknown key. Did you mean 'port'"),
        ("[model]\npage_decay = 7", "too large"),
        ("[server", "line 1|end of document"),
        ('[billing]\ntimezone = "Mars"', "not a time zone"),
        ('[server]\ntrusted_proxies = ["nginx"]', "trusted_proxies"),
        ('[server]\ngeoip_file = "/none.mmdb"', "MaxMind"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, said):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(UserError, match=said):
        settings_file.load(tmp_path / "s.toml")
