"""Consent, refusal and erasure, through the tag in Chromium."""

import json

import pytest

from tests.support import until
from tests.support.browser import browser, chromium  # noqa: F401
from tests.support.magazine import PATHS, subject_campaigns
from tests.support.publisher import queue, views
from tests.support.tag_fixtures import daemon, reader, serve  # noqa: F401

CONSENT = queue('"consent", true')
TCF = "<script>window.__tcfapi = (command, version, listener) => { window.answer = listener; %s }</script>"
GPC = "<script>navigator.globalPrivacyControl = true</script>"
LOADING = json.dumps({"cmpStatus": "loading"})
ALL = dict.fromkeys((1, 3, 4), True)


def choice(status, *purposes, **more):
    consents = dict.fromkeys(purposes, True)
    return json.dumps({"gdprApplies": True, "eventStatus": status, "purpose": {"consents": consents}} | more)


def tcf(*purposes, **more):
    return TCF % f"listener({choice('tcloaded', *purposes, **more)}, true)"


def gpp(**sections):
    event = json.dumps({"pingData": {"signalStatus": "ready", "parsedSections": sections}})
    return f"<script>window.__gpp = (command, listener) => setTimeout(listener, 50, {event}, true)</script>"


@pytest.mark.parametrize(
    "head",
    ["", queue('"consent", "false"'), tcf(gdprApplies=False), TCF % ""],
    ids=["unasked", "not a boolean", "TCF out of scope", "TCF silent"],
)
def test_until_the_reader_has_chosen_no_storage_is_touched_even_if_it_holds_an_id(reader, serve, head):
    serve()
    reader.open(head=CONSENT)
    reader.open(head=head)
    reader.page.wait_for_selector(".st-ad")
    reader.tell("page")
    reader.call(2)
    assert reader.page.evaluate("touched") == []
    for call in reader.calls()[1:]:
        assert call["consent"] is False and not {"visitor", "previous_dwell_s"} & call.keys()
    reader.page.get_by_text("Why this ad?").click()
    assert "history was not" in reader.page.get_by_role("dialog").inner_text()


REFUSALS = {
    "call": {"head": queue('"consent", false')},
    "attribute": {"tag": 'data-consent="false"'},
    "GPC": {"head": GPC + CONSENT},
    "GPC alone": {"head": GPC},
    "TCF partly": {"head": tcf(1, 3)},
    "TCF for vendors only": {"head": tcf(1, 3, 4, publisher={"consents": dict.fromkeys(ALL, False)})},
    "TCF with an empty segment": {"head": tcf(1, 3, 4, publisher={"consents": {}}, tcString="CQAb.YAAAAAAA")},
    "GPP": {"head": gpp(usnat=[{"SaleOptOut": 2, "TargetedAdvertisingOptOut": 1}]) + CONSENT},
    "GPP's older US section": {"head": gpp(uspv1={"OptOutSale": "Y"}), "tag": 'data-consent="true"'},
}


@pytest.mark.parametrize("how", REFUSALS)
def test_any_refusal_erases_what_an_earlier_consent_stored(reader, daemon, how):
    visitor = reader.open(head=CONSENT)["visitor"]
    assert len(views(daemon, visitor)) == 1
    assert "visitor" not in reader.open(**REFUSALS[how])
    until(lambda: reader.storage() == {})
    assert views(daemon, visitor) == []


@pytest.mark.parametrize(
    "head",
    [
        tcf(publisher={"consents": ALL}),
        tcf(1, 3, 4, publisher={"consents": {}}, tcString="CQAb"),
        tcf(3, 4, purposeOneTreatment=True),
        TCF % f"listener({LOADING}, true); setTimeout(listener, 50, {choice('tcloaded', 1, 3, 4)}, true)",
        gpp(usca={"SaleOptOutNotice": 1, "SaleOptOut": 2, "Gpc": False}) + CONSENT,
    ],
    ids=["publisher", "no publisher purposes", "purpose one treatment", "loading", "GPP without an opt-out"],
)
def test_the_first_call_has_the_consent_that_a_tool_gives(reader, head):
    assert reader.open(head=head)["consent"] is True


@pytest.mark.parametrize("next_page", [CONSENT, queue('"consent", false')], ids=["consent", "refusal"])
def test_an_erasure_that_the_server_missed_is_made_from_a_later_page(reader, daemon, serve, next_page):
    serve()
    visitor, page = reader.open(head=CONSENT)["visitor"], reader.page
    page.evaluate("() => { fetch = () => Promise.reject() }")
    page.get_by_text("Why this ad?").click()
    page.get_by_role("button", name="Opt out").click()
    assert "will be erased" in page.get_by_role("status").inner_text()
    assert len(views(daemon, visitor)) == 1
    assert "visitor" not in reader.open(head=next_page)
    until(lambda: reader.storage() == {"smarttarget": "out"})
    assert views(daemon, visitor) == []


def test_the_dialog_remembers_an_opt_out_on_a_page_that_states_nothing(reader, serve):
    serve()
    for offered, answer in (("Opt out", "You have opted out"), ("Allow", "personalised again")):
        reader.open()
        reader.page.get_by_text("Why this ad?").click()
        reader.page.get_by_role("button", name=offered).click()
        reader.page.get_by_text(answer).wait_for()
    assert reader.storage() == {}


@pytest.mark.parametrize(
    "how",
    [
        {"head": CONSENT},
        {"tag": 'data-consent="true"'},
        {"head": TCF % f"setTimeout(listener, 0, {choice('tcloaded', 1, 3, 4)}, true)"},
    ],
    ids=["call", "attribute", "TCF"],
)
def test_with_consent_a_reader_is_followed_from_page_to_page(reader, daemon, how):
    first, second = reader.open(**how), reader.open(path="/next", **how)
    assert first["visitor"] == second["visitor"] == reader.storage()["smarttarget"]
    assert len(views(daemon, first["visitor"])) == 2
    assert reader.page.evaluate("touched")


@pytest.mark.parametrize("tool", [False, True], ids=["call", "TCF"])
def test_consent_given_on_the_page_and_withdrawn_later_leaves_nothing(reader, daemon, tool):
    def state(given):
        if tool:
            reader.page.evaluate(
                f"answer({choice('useractioncomplete', *([1, 3, 4] if given else []))}, true)"
            )
        else:
            reader.page.evaluate("given => smarttarget.consent(given)", given)

    reader.open(head=TCF % f"listener({choice('cmpuishown')}, true)" if tool else "")
    state(True)
    visitor = reader.call(1)["visitor"]
    assert reader.call(1)["page_view"]
    reader.tell("page")
    reader.call(2)
    assert len(views(daemon, visitor)) == 1
    state(False)
    until(lambda: reader.responses("/v1/forget"))
    until(lambda: reader.storage() == {})
    assert views(daemon, visitor) == []


def test_a_withdrawal_that_overtakes_a_call_still_erases_the_profile(reader, daemon):
    held = []
    reader.page.route("**/v1/decide", lambda route: held.append(route))
    reader.visit(head=CONSENT)
    until(lambda: reader.storage() and held)
    reader.tell("consent", False)
    until(lambda: reader.responses("/v1/forget"))
    held[0].continue_()
    until(lambda: len(reader.responses("/v1/forget")) == 2)
    assert views(daemon, reader.call(0)["visitor"]) == []


def test_forget_erases_on_a_page_that_states_no_consent(reader, daemon):
    visitor = reader.open(head=CONSENT)["visitor"]
    reader.open(head=queue('"forget"'))
    until(lambda: reader.responses("/v1/forget"))
    until(lambda: reader.storage() == {})
    assert views(daemon, visitor) == []


def test_ads_are_contextual_where_the_browser_forbids_storage(reader, serve):
    serve()
    forbid = (
        "<script>Storage.prototype.getItem = Storage.prototype.setItem = () => { throw Error() }</script>"
    )
    assert reader.open(head=forbid + CONSENT)["consent"] is False
    reader.page.wait_for_selector(".st-ad")


def test_why_this_ad_gives_the_servers_reason_and_an_opt_out_that_outlasts_consent(reader, daemon):
    daemon.apply(*subject_campaigns())
    page, head = reader.page, CONSENT + queue(f'"page", {{url: "{daemon.site}{PATHS["music"][0]}"}}')
    visitor = reader.open(head=head)["visitor"]
    ad = reader.responses("/v1/decide")[0].json()["slots"][0]["ad"]
    page.get_by_text("Why this ad?").press("Enter")
    assert f"{ad['advertiser']}. {ad['why']}" in page.get_by_role("dialog").inner_text()
    page.get_by_role("button", name="Opt out").press("Enter")
    until(lambda: reader.responses("/v1/forget"))
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog", state="detached")
    assert views(daemon, visitor) == []
    assert reader.open(head=head)["consent"] is False
    page.get_by_text("Why this ad?").click()
    page.get_by_role("button", name="Allow").click()
    assert reader.open(head=head)["visitor"] not in (visitor, "out")
