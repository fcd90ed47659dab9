import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.campaigns.changes import as_yaml, merged, summary
from core.campaigns.rules import Rules
from core.campaigns.rules_file import read_rules
from core.common.errors import UserError
from tests.support.magazine import campaign

HEAD = "campaigns:\n  - id: a\n    advertiser: A\n    ads: [{id: 1, title: T, url: 'https://shop.example'}]\n"


def read(extra=""):
    return read_rules("r.yaml", f"{HEAD}    {extra}\n".encode()).campaigns[0]


def error(text):
    with pytest.raises(UserError) as caught:
        read_rules("r.yaml", text if isinstance(text, bytes) else text.encode())
    return str(caught.value)


def test_scalars_mean_what_their_field_means():
    assert read("target: {countries: [NO], hours: 12:00-13:00}").target.countries == ("NO",)
    assert read("target: {countries: DE}").target.countries == ("DE",)
    assert read_rules("r", HEAD.replace("id: a", "id: 007").encode()).campaigns[0].id == "007"
    assert read("pricing: {Model: CPC, price: 0.10}").pricing.price == Decimal("0.1")
    assert read("end:").end is None


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("id: b", "campaigns[0].id: this key is given twice"),
        ("tier: gold", "campaigns[0].tier: 'gold' is not known. Use one of: house, sponsorship, standard"),
        ("pricing: {model: cpc}", "campaigns[0].pricing: `price` is missing"),
        ("pricing: {model: cpc, price: '0,40'}", "campaigns[0].pricing.price: '0,40' is not a number"),
        ("pricing: {model: cpc, price: 0,40}", "campaigns[0].pricing.40: unknown key"),
        ("pricing: {model: cpc, price: -1}", "campaigns[0].pricing.price: it must be between 0"),
        ("pricing: {model: cps, price: 5}", "campaigns[0].pricing.price: for cps it is a share"),
        ("goal: {impressions: 10.000}", "campaigns[0].goal.impressions: '10.000' is not a whole number"),
        ("priority: nan", "campaigns[0].priority: 'nan' is not a number"),
        ("start: 01/02/2027", "campaigns[0].start: '01/02/2027' is not a date"),
        ("target: {hours: 12:00}", "campaigns[0].target.hours: '12:00' is not a range of hours"),
        ("target: {timezone: Vienna}", "campaigns[0].target.timezone: 'Vienna' is not a time zone"),
        (
            "target: {exclude: {countries: [UK]}}",
            "campaigns[0].target.exclude.countries: the United Kingdom's",
        ),
        ("budget: 500", "campaigns[0].budget: expected `key: value` pairs, with keys from: total, daily"),
        ("pacing: even", "campaigns[0].pacing: even pacing needs an `end`"),
    ],
)
def test_a_mistake_is_named_with_its_file_line_and_fix(line, said):
    assert error(f"{HEAD}    {line}\n").startswith(f"r.yaml, line 5: {said}")


def test_all_mistakes_are_reported_at_once_in_json_too():
    text = json.dumps({"campaigns": [campaign("a", url="javascript:alert(1)"), {"name": "b"}]}, indent=1)
    assert [line.split(": ")[1] for line in error(text).splitlines()[:-1]] == [
        "campaigns[0].ads[0].url",
        "campaigns[1]",
        "campaigns[1]",
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("campaigns: [", "not valid YAML"),
        ("a: " + "[" * 40 + "]" * 40, "nested more than"),
        ("[" * 100_000, "nest"),
        (HEAD + HEAD.removeprefix("campaigns:\n"), "the id 'a' is used 2 times"),
        ('{"campaigns": [], "campaigns": []}', "given twice"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12)), "values"),
        (b"campaigns: \xe9", "UTF-8"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_rules_is_refused(text, said):
    assert said in error(text)


def test_anchors_and_merge_keys_work():
    text = HEAD.replace("- id: a", "- &a\n    id: a") + "  - {<<: *a, id: b}\n"
    assert [(c.id, c.advertiser) for c in read_rules("r", text.encode()).campaigns] == [
        ("a", "A"),
        ("b", "A"),
    ]


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=30).filter(str.strip))
def test_any_text_survives_being_shown_and_applied_again(text):
    file = read_rules(
        "r", json.dumps({"campaigns": [campaign("a", ad={"title": text}, advertiser=text)]}).encode()
    )
    assert read_rules("r", as_yaml(file).encode()) == file


def test_apply_merges_by_id_and_prune_archives_the_rest():
    def file(*campaigns):
        return read_rules("r", json.dumps({"campaigns": campaigns}).encode())

    old = merged(Rules(paused=frozenset("b")), file(campaign("a"), campaign("b")), prune=False)
    update = file(campaign("b", priority=2), campaign("c"))
    assert summary(old, merged(old, update, prune=False)) == {"changed": ["b"], "added": ["c"]}
    assert summary(old, merged(old, update, prune=True)) == {
        "archived": ["a"],
        "changed": ["b"],
        "added": ["c"],
    }


def test_json_has_the_same_limit_on_values_and_the_search_for_mistakes_ends(monkeypatch):
    data = b'{"campaigns": [' + b"{}," * 2000 + b"{}]}"
    with pytest.raises(UserError, match=r"and at least 1\d\d more"):
        read_rules("r.json", data)
    monkeypatch.setattr("core.campaigns.rules_file.MAX_VALUES", 1000)
    with pytest.raises(UserError, match="more than 1,000 values"):
        read_rules("r.json", data)
