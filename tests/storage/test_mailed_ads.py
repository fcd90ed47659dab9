"""The ads that newsletters' recipients were given."""

import math

from core.billing.tokens import TrackingToken
from storage.events import mailed_ads, retention
from storage.events.mailed_ads import MailedAd


def given(campaign, at, copy=2**62):
    token = TrackingToken(at, at, 1, 0, None, "", "weekly", None, None, bot=False, evidence=b"")
    return MailedAd(copy, at, token, campaign, "a.png", recipient=2**61)


def keep(database, ad, since=-math.inf):
    with database.write() as connection:
        return mailed_ads.keep_first(connection, [(ad, since)])[ad.copy].campaign


def test_a_copy_keeps_its_first_ad_until_a_new_issue_is_assumed_or_retention_ends(database):
    assert keep(database, MailedAd(2**62, 1)) == ""
    assert [keep(database, given("first", 2)), keep(database, given("second", 3))] == ["first", "first"]
    assert keep(database, given("next week", 10), since=4) == "next week"
    keep(database, given("recent", 30, copy=7))
    assert retention.expire(database, stored_before=20)
    with database.read() as connection:
        assert mailed_ads.times_given(connection, 2**61) == {"recent": [30]}
