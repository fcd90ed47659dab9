import pytest
from msgspec.structs import replace

from core.campaigns.advertisers import Advertiser, Directory
from core.campaigns.identity import Dealings, identified
from core.campaigns.ownership import Past
from core.campaigns.rules import Ad, Campaign, Rules
from core.common.errors import UserError

BILLED = Dealings(billed={"Acme"})


def rules(*names, listed=()):
    ads = (Ad(id="a", title="Anvils", url="https://acme.example/"),)
    campaigns = (Campaign(id=f"c{n}", advertiser=name, ads=ads) for n, name in enumerate(names))
    return Rules(advertisers=tuple(listed), campaigns=tuple(campaigns))


def applied(old, new, dealings=BILLED, written=frozenset()):
    last = {campaign.id: campaign for campaign in old.campaigns}
    pasts = {
        c.id: Past(last[c.id], False, frozenset({last[c.id].advertiser} & dealings.billed))
        if c.id in last
        else Past()
        for c in new.campaigns
        if c != last.get(c.id)
    }
    return identified(old, new, pasts, dealings, written)


def test_a_corrected_name_keeps_the_id_and_the_same_file_changes_nothing_more():
    file = rules("Acme GmbH", "Acme", "Acme GmbH")
    once, [note] = applied(rules("Acme", "Acme"), file)
    assert once == rules("Acme", "Acme", "Acme", listed=[Advertiser(id="Acme", name="Acme GmbH")])
    assert "correction of 'Acme'" in note
    assert applied(once, replace(file, advertisers=once.advertisers)) == (once, [])
    assert applied(once, file) == (once, [])  # as when the list was pruned


def test_a_second_correction_keeps_the_terms():
    acme = Advertiser(id="Acme", name="Acme GmbH", address="1 High Street")
    new, _ = applied(rules("Acme", listed=[acme]), rules("Acme AG", listed=[acme]))
    assert new == rules("Acme", listed=[replace(acme, name="Acme AG")])


@pytest.mark.parametrize(("dealings", "id"), [(Dealings(), "Apex"), (Dealings(with_access={"Acme"}), "Acme")])
def test_before_any_delivery_only_a_link_or_key_keeps_the_id(dealings, id):
    assert applied(rules("Acme"), rules("Apex"), dealings)[0].campaigns[0].advertiser == id


def test_moving_one_unserved_campaign_renames_nobody():
    new = rules("Acme", "Apex")
    assert applied(rules("Acme", "Acme"), new, Dealings(with_access={"Acme"})) == (new, [])


@pytest.mark.parametrize(
    ("new", "written", "problem"),
    [
        (rules("acme", listed=[Advertiser(id="acme", name="Acme GmbH")]), {"acme"}, "split their bill"),
        (rules("Apex", listed=[Advertiser(id="Acme", name="Acme AG")]), {"Acme"}, "split their bill"),
        (rules("Acme", listed=[Advertiser(id="b", name="Acme")]), {"b"}, "id of another"),
        (
            rules("Acme", "Twin", listed=[Advertiser(id=id, name="Twin") for id in "ab"]),
            set(),
            "share the name",
        ),
    ],
)
def test_what_would_split_or_confuse_a_bill_is_refused(new, written, problem):
    with pytest.raises(UserError, match=problem):
        applied(rules("Acme"), new, written=written)


def test_an_advertiser_is_found_by_id_or_current_name():
    directory = Directory([Advertiser(id="a", name="Acme GmbH")], ["Old"])
    assert [directory.find(text).id for text in ("a", "Acme GmbH", "Old")] == ["a", "a", "Old"]
    with pytest.raises(UserError, match="Acme GmbH"):
        directory.find("Acme GmbB")
