import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.campaigns.rules import Campaign, Rules
from core.campaigns.undo import still_standing, undone
from core.common.errors import UserError
from core.common.forms import fill

KEYS = ("priority", "total", "daily", "title", "second ad")
edits = st.dictionaries(st.sampled_from(KEYS), st.integers(2, 99))


def rules(values):
    ads = [{"id": "a", "title": f"Offer {values.get('title')}", "url": "https://shop.example/"}]
    ads += [ads[0] | {"id": "b", "title": str(values["second ad"])}] if "second ad" in values else []
    written = {"id": "spring", "advertiser": "Shop", "priority": values.get("priority", 1), "ads": ads}
    budget = {key: values[key] for key in ("total", "daily") if key in values}
    return Rules(campaigns=(fill(Campaign, written | {"budget": budget}),))


@given(edits, edits, edits)
def test_an_undo_gives_what_the_later_change_alone_would_have_or_is_refused(start, mine, theirs):
    mine = {key: value + 100 for key, value in mine.items()}
    theirs = {key: value + 200 for key, value in theirs.items()}
    old, new, now = rules(start), rules(start | mine), rules(start | mine | theirs)
    if mine.keys() & theirs.keys():
        with pytest.raises(UserError, match=r"version 3 has changed .* of campaign spring"):
            undone(old, new, now, [(3, new, now)])
    else:
        assert undone(old, new, now, [(3, new, now)]) == rules(start | theirs)


def test_a_change_stands_again_once_its_undo_is_undone():
    assert still_standing({3: "save a", 4: "undo 3", 5: "save b"}) == [5]
    assert still_standing({3: "save a", 4: "undo 3", 5: "undo 4"}) == [3]
