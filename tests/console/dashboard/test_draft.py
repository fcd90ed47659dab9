import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.dashboard.deals import DEALS, sections
from console.dashboard.draft import ADS_SHOWN, Draft
from console.dashboard.fields import CAMPAIGN
from core.campaigns.rules import Campaign
from core.common.forms import Mistakes, fill
from tests.support.magazine import campaign

names = st.text(st.characters(codec="utf-8") | st.sampled_from(',"=\r\n\0 '), min_size=1, max_size=8).filter(
    str.strip
)


def stored(written):
    return msgspec.json.decode(msgspec.json.encode(fill(Campaign, written)))


def edited(original, **typed):
    """The draft that comes back from a browser, which sends every line break as CR LF."""
    draft = Draft.of(1, original)
    form = dict(draft.texts)
    for number, ad in enumerate(draft.ads):
        form |= {f"ads.{number}.{name}": text for name, text in (ad.texts | {"place": str(ad.place)}).items()}
    return Draft.from_form(1, original, {k: text.replace("\n", "\r\n") for k, text in form.items()} | typed)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(names, st.lists(names, min_size=1, max_size=3), st.dictionaries(names, st.lists(names), max_size=2))
def test_an_edit_changes_nothing_else_whatever_the_campaign_holds(text, words, values):
    target = {"keywords": words, "devices": ["tablet", "mobile"], "exclude": {"values": values}}
    ad = {"title": text, "text": text, "keywords": words, "html": text, "size": "1x1"}
    original = stored(campaign(text, ADS_SHOWN + 2, ad=ad, target=target))
    assert stored(edited(original, priority="3").written()) == original | {"priority": 3}


def test_a_list_keeps_its_quoted_commas_and_a_blank_field_takes_its_key_out():
    original = stored(campaign("c", pricing={"model": "cpc", "price": 1}, target={"urls": ["/a,b"]}))
    typed = {
        "pricing.model": "",
        "pricing.price": " ",
        "target.urls": Draft.of(1, original).texts["target.urls"] + ", /c",
        "target.values": "plan = free, trial\r\n\r\nage=new",
    }
    written = edited(original, **typed).written()
    assert "pricing" not in written
    assert written["target"]["urls"] == ["/a,b", "/c"]
    assert written["target"]["values"] == {"plan": ["free", "trial"], "age": ["new"]}


def test_mistakes_find_their_fields_after_an_ad_is_removed():
    typed = {"ads.0.remove": "on", "ads.2.url": "nowhere", "pricing.model": "cpc", "target.devices": "fax"}
    draft = edited(stored(campaign("c", 3)), **typed)
    with pytest.raises(Mistakes) as raised:
        fill(Campaign, draft.written())
    assert draft.by_field(raised.value.found).keys() == {"ads.2.url", "pricing.price", "target.devices"}


def test_edits_move_onto_a_newer_version_and_follow_their_ads_by_id():
    original = stored(campaign("c", 4))
    first, second, third, fourth = original["ads"]
    newer = original | {"priority": 2.0, "ads": [third | {"text": "Theirs"}, second]}
    typed = {"caps.per_day": "5", "ads.2.title": "Mine", "ads.1.remove": "on", "ads.3.title": "Kept"}
    written = edited(original, **typed).on_top_of(2, newer).written()
    assert (written["priority"], written["caps"]) == (2, {"per_day": "5"})
    assert written["ads"] == [third | {"text": "Theirs", "title": "Mine"}, fourth | {"title": "Kept"}]
    assert first not in written["ads"]


@pytest.mark.parametrize("deal", DEALS.values())
def test_each_deal_has_every_field_of_the_schema_once(deal):
    laid_out = [field.name for some in sections(deal, Draft.of(0, {}).texts).values() for field in some]
    assert sorted([*laid_out, "draft"]) == sorted(field.name for field in CAMPAIGN)
