import random
from urllib.parse import quote, unquote

import pytest
from msgspec.structs import replace

from core.campaigns.clicks import Landing, split_link
from core.campaigns.macros import MacroValues, Reader, expand, needed, unknown, without_macros
from core.campaigns.rules import Ad
from core.campaigns.rules_sheet import read_sheets
from core.common.forms import Mistakes, fill
from core.common.tables import File

TOKEN = "1.cGF5bG9hZA.aaaaabbbbbcccccddddd"
READER = Reader(True, "CP.YA", "2~1.35", "DBAB~1YNN", (2, 6), "1YNN", "https://news.example/a?p=1")
VALUES = MacroValues(
    now=1_700_000_000.25,
    random=2_345_678,
    click_url="https://ads.example/c",
    click_id=TOKEN,
    landing="https://shop.example/?a=b",
    size="300x250",
    reader=READER,
)


def ad(**keys):
    return fill(Ad, {"id": "a", "title": "A", "url": "https://shop.example/"} | keys)


@pytest.mark.parametrize(
    ("macros", "value"),
    [
        ("{{click_url}} %%CLICK_URL_UNESC%% {clickurl} ${CLICK_URL}", "https://ads.example/c"),
        ("%%CLICK_URL_ESC%% {clickurl_enc} ${CLICK_URL_ENC}", "https%3A%2F%2Fads.example%2Fc"),
        ("%%CLICK_URL_ESC_ESC%%", "https%253A%252F%252Fads.example%252Fc"),
        ("%%DEST_URL_ESC%%", "https%3A%2F%2Fshop.example%2F%3Fa%3Db"),
        ("{{random}} %%CACHEBUSTER%% {random} [CACHEBUSTING] INSERT_RANDOM_NUMBER_HERE", "12345678"),
        ("{timestamp} {{timestamp}}", "1700000000"),
        ("[TIMESTAMP]", "2023-11-14T22%3A13%3A20.250%2B00%3A00"),
        ("${GDPR}", "1"),
        ("${GDPR_CONSENT_755} ${GDPR_CONSENT_XXXX} [GDPRCONSENT]", "CP.YA"),
        ("${GPP_STRING_755}", "DBAB~1YNN"),
        ("${GPP_SID}", "2,6"),
        ("${US_PRIVACY}", "1YNN"),
        ("%%PATTERN:url%% {pageurl}", "https%3A%2F%2Fnews.example%2Fa%3Fp%3D1"),
        ("%%WIDTH%% {width}", "300"),
    ],
)
def test_each_vendors_macros_are_filled(macros, value):
    for macro in macros.split():
        for shape in ('<img src="https://a.example/i;x=@?">', "u += '&x=@';", '<ins data-ord="x=@">'):
            assert expand(shape.replace("@", macro), VALUES) == shape.replace("@", value)
            assert unknown(shape.replace("@", macro)) == ()


@pytest.mark.parametrize(
    "text",
    [
        "const {random} = Math; on(({target}) => a[random]); b={width};c=[timestamp]",
        "const SIZE = 3; fetch(`https://a.example/?n=${SIZE}&w=${width}&r=${random}`)",
        '<a href="https://a.example/%E2%82%AC%c3%a9%ed%95?q[name]=100%25" style="width:100%">50%%</a>',
        '<style>a{color}@media print{b{top:0}}</style><script>x={"a":["bcd"]};document.all["ad"]</script>',
    ],
)
def test_ordinary_code_is_left_alone_and_raises_no_alarm(text):
    assert (expand(text, VALUES), unknown(text)) == (text, ())


def test_unknown_macros_are_named_and_a_players_are_left_to_it():
    names = ["%%PATTERN:age%%", "{{clik_url}}", "${AUCTION_PRICE}", "[ERRORCODE]", "{subid}"]
    names += "%%cachebuster%%", "{random:8}"
    address = "https://a.example/?" + "&".join(f"k={name}" for name in names)
    assert unknown(address) == tuple(names)
    assert unknown('<a href="[clickurl]https://a.example/${SLOT}/">') == ("[clickurl]", "${SLOT}")
    assert "[ERRORCODE]" not in unknown(address, for_player=True)
    timed = "https://a.example/?t=[TIMESTAMP]"
    assert expand(timed, VALUES, for_player=True) == timed


def test_a_readers_text_cannot_break_out_of_a_macro():
    rng = random.Random(1)
    markup = "{{page_url}}${GDPR_CONSENT_1}${GPP_STRING_1}${US_PRIVACY}${ADDTL_CONSENT}"
    for _ in range(200):
        text = "".join(rng.choices([*"a\"'`<>\\ \n(){}\ud800é", "{{click_url}}"], k=4))
        filled = expand(markup, replace(VALUES, reader=Reader(None, text, text, text, (), text, text)))
        assert set(unquote(filled)).isdisjoint("\"'`<>\\ \n(){}")


def test_links_carry_only_what_the_ad_asks_of_the_reader():
    assert needed(READER, "page", "{{random}}") is None
    assert needed(READER, "page", "{{page_url}}") == Reader(page="page")
    assert needed(replace(READER, tcf="C" * 2001), "page", "${GDPR}") == replace(READER, tcf="", page="")


CHAINED = Landing.of_ad(
    ad(
        html='<script src="//agency.example/t?to=https%3A%2F%2Fwww.second.example"></script>',
        size="300x250",
        click_hosts=["l.example"],
    ),
    tracks_conversions=False,
)


@pytest.mark.parametrize("host", ["shop.example", "agency.example", "second.example", "www.l.example"])
def test_an_appended_address_keeps_its_own_query_however_it_is_escaped(host):
    address = f"https://{host}/c;a=1?b=c%20d&e=https%3A%2F%2Ff"
    once = quote(address, safe="")
    for tail in (address, once, quote(once), f"?{address}", address.replace("//", "/")):
        signed, appended = split_link(TOKEN + tail)
        assert (signed, CHAINED.destination(appended, VALUES)) == (TOKEN, address)


@pytest.mark.parametrize(
    "address",
    [
        "https://other.example/",
        "//other.example/",
        "https://shop.example.other.example/",
        "https://a.shop.example/",
        "https://shop.example@other.example/",
        "https://shop.example:1@other.example/",
        "https://other.example\\@shop.example/",
        "https://shop.example\\.other.example/",
        "https://shop.example%2eother.example/",
        "https://shop.example\t.other.example/",
        "https://shop.example。other.example/",
        "https://shop.example:8443/",
        "https:///other.example//shop.example",
        "javascript://shop.example/%0aalert(1)",
        "?url=https://shop.example/a",
    ],
)
def test_any_other_address_leads_to_the_ads_own(address):
    for tail in (address, quote(address, safe="")):
        assert CHAINED.destination(split_link(TOKEN + tail)[1], VALUES) == "https://shop.example/"


def test_the_clicks_id_goes_to_the_landing_page_once():
    placed = Landing.of_ad(ad(url="https://net.example/c?sub={{click_id}}"), tracks_conversions=True)
    assert placed.own(VALUES) == f"https://net.example/c?sub={TOKEN}"
    assert placed.destination(placed.own(VALUES), VALUES) == placed.own(VALUES)
    assert (
        placed.destination("https://net.example/b#c", VALUES) == f"https://net.example/b?click_id={TOKEN}#c"
    )
    assert Landing("tel:+15555550100", True).own(VALUES) == "tel:+15555550100"
    assert without_macros(placed.url) == "https://net.example/c?sub="


@pytest.mark.parametrize(
    "keys",
    [
        {"url": "javascript:alert(1)"},
        {"url": "mailto:"},
        {"url": "https://{{site}}/"},
        {"trackers": {"click": ['<img src="https://a.example/">']}},
        {"click_hosts": ["https://a.example/"]},
    ],
)
def test_unsound_addresses_are_refused(keys):
    with pytest.raises(Mistakes, match=r"web address|host"):
        ad(**keys)


def test_a_spreadsheet_keeps_a_trackers_semicolons_and_commas():
    first, second = "https://a.example/i;sz=1x1;k=a,b;", "https://b.example/?u=https://c.example"
    sheet = "campaign,advertiser,ad,trackers_impression,click_hosts\n" + (
        f'c,Shop,a,"{first}\n{second}, {second}","a.example, b.example"'
    )
    [read] = read_sheets(File("a.csv", sheet.encode()), {}, None, [])["campaigns"][0]["ads"]
    assert read["trackers"] == {"impression": [first, second, second]}
    assert read["click_hosts"] == ["a.example", "b.example"]
