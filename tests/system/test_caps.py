"""Frequency caps for readers who give no consent."""

from tests.support import BROWSER, until
from tests.support.clock import Clock
from tests.support.daemon import Daemon, new_address, request
from tests.support.magazine import campaign


def shown(daemon, views=8, **reader):
    count, client = 0, {key: reader.get(key) for key in ("address", "headers")}
    for _ in range(views):
        if ad := daemon.ad(**reader):
            count += request(ad["impression_url"], **client).outcome == "counted"
    return count


def test_a_daily_cap_holds_for_each_browser_with_no_consent(daemon):
    daemon.apply(campaign("capped", caps={"per_day": 3}))
    address = new_address()
    assert shown(daemon, address=address) == 3
    assert shown(daemon, address=address, headers={"Sec-GPC": "1"}, visitor="ignored") == 0
    assert shown(daemon, address=address, headers={"User-Agent": BROWSER.replace("128", "131")}) == 3
    assert shown(daemon, 4, address="2001:db8:7::1") + shown(daemon, 4, address="2001:db8:7::2") == 3


def test_a_cap_holds_over_slots_calls_and_tabs_that_have_yet_to_show_their_ads(daemon):
    daemon.apply(campaign("eager", ads=6, caps={"per_day": 4}))
    reader = {"address": new_address(), "slots": [{"id": "a"}, {"id": "b"}]}
    first = daemon.decide(**reader | {"slots": [{"id": "a"}]})
    answers = first, daemon.decide(**reader, page_view=first["page_view"]), daemon.decide(**reader)
    assert [sum(bool(slot["ad"]) for slot in answer["slots"]) for answer in answers] == [1, 2, 1]


def test_giving_or_withdrawing_consent_resets_no_cap_and_colleagues_with_ids_have_their_own(daemon):
    daemon.apply(campaign("undecided", caps={"per_day": 3}))
    home, office = new_address(), new_address()
    assert shown(daemon, 1, address=home) == 1
    assert shown(daemon, address=home, visitor="accepts") == 2
    assert shown(daemon, address=home) == 0
    assert [shown(daemon, address=office, visitor=f"colleague-{n}") for n in range(3)] == [3, 3, 3]


def test_caps_end_with_the_session_and_the_campaigns_day_and_leave_no_trace_on_disk(tmp_path):
    clock, address = Clock(tmp_path), "203.0.113.77"
    clock.set("2027-03-10T20:00:00+01:00")
    with Daemon(tmp_path / "home", clock=clock) as daemon:
        daemon.apply(
            campaign("both", caps={"per_session": 2, "per_day": 3}, target={"timezone": "Europe/Vienna"})
        )
        assert daemon.ad(address=address) and daemon.ad(address=address) and not daemon.ad(address=address)
        clock.step(11)  # neither was shown
        assert shown(daemon, address=address) == 2
        daemon.kill("M")
        for _ in range(2):  # a session goes on while the reader does
            clock.step(1500)
            assert shown(daemon, address=address) == 0
        clock.step(1900)
        assert shown(daemon, address=address) == 1
        clock.set("2027-03-11T00:01:00+01:00")
        assert shown(daemon, address=address) == 2
        until(lambda: daemon.totals()["anonymous_impressions"] == 5)
    assert address.encode() not in daemon.stored_bytes()
