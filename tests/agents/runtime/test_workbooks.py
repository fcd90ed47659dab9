import io
import zipfile
from datetime import date

import pytest
from openpyxl import Workbook

from agents.rule_manager.agent import RuleManager
from agents.runtime.calls import ApplyRules, Authored
from agents.runtime.workbooks import open_file
from core.audience.files import read_panel
from core.campaigns.rules_file import read_rules
from core.campaigns.rules_sheet import Currencies
from core.common.errors import UserError
from core.common.settings import Settings
from storage.campaigns.rules import latest
from tests.support import FIXTURES, unstarted

SAVED = FIXTURES / "cases" / "48-what-excel-saves"
BREAD = """campaigns: [{id: brot, advertiser: Bäckerei Müller, pricing: {model: cpc, price: 0.4},
  budget: {total: 1500}, start: 2027-01-05, end: 2027-01-31,
  ads: [{id: laib, title: Frische Brötchen, url: "https://bakery.example/"}]}]"""
HEADER = ["Campaign", "Advertiser", "Model", "Price", "End", "Countries", "Ad", "Title", "URL"]


def rules(name, data, currency="EUR", notes=None, **columns):
    opened = open_file(name, data, columns, fill_merged=True)
    return read_rules(name, data, currency, opened=opened, notes=notes)


def workbook(edit=lambda book: None, **sheets):
    book, saved = Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("name", ["rules-1252.csv", "rules-tab.txt", "rules.xlsx", "rules-notes.csv"])
def test_rules_read_like_their_clean_twin(name):
    twin = BREAD.replace("start:", "notes: call back, start:") if "notes" in name else BREAD
    assert rules(name, (SAVED / name).read_bytes()) == rules("twin.txt", twin.encode())


def test_short_years_and_currencies_in_letters_are_read():
    [campaign] = rules("r.csv", (SAVED / "rules-yy.csv").read_bytes()).campaigns
    assert (campaign.start, campaign.end) == (date(2027, 1, 5), date(2027, 1, 31))
    mixed = (SAVED / "rules-kr.csv").read_text()
    with pytest.raises(UserError, match="budget_total: the amount is in zł, and prices are in SEK"):
        rules("r.csv", mixed.encode(), "SEK")
    assert rules("r.csv", mixed.replace("zł", "kr").encode(), "SEK").campaigns[0].pricing.price == 4.5


def test_a_new_sites_sheet_chooses_the_currency_and_one_that_mixes_two_makes_a_draft(sqlite):
    agent = unstarted(RuleManager, sqlite, Settings())
    for name, meant, said in (
        ("rules-1252.csv", ("EUR", 1500, False), "Set billing.currency"),
        ("rules-kr.csv", ("kr", 1500, True), "has an amount in zł"),
    ):
        answer = agent.answer(Authored("me", ApplyRules(name, (SAVED / name).read_bytes())))
        with sqlite.read() as connection:
            [campaign] = latest(connection).rules.campaigns
        assert (campaign.currency, campaign.budget.total, campaign.draft) == meant
        assert said in " ".join(answer.warnings)


def test_a_campaigns_amounts_must_be_in_the_currency_that_it_keeps():
    data, kept = (SAVED / "rules-tab.txt").read_bytes(), Currencies("USD", {"brot": "EUR"})
    assert rules("r.txt", data, kept) == rules("r.txt", data)
    with pytest.raises(UserError, match="prices are in EUR"):
        rules("r.txt", data.replace("€".encode(), b"$"), kept)


@pytest.mark.parametrize(
    "name", ["panel-1252.csv", "panel-16.txt", "panel-sex.csv", "panel-userid.csv", "panel.xlsx"]
)
def test_a_panel_reads_like_its_clean_twin(name):
    members = read_panel(open_file(name, (SAVED / name).read_bytes(), {}), (), [])
    said = [(user, answers.values["gender"], answers.years // 1) for user, answers in members.items()]
    assert said[:30] == [(f"u{n}", ("female", "male")[n % 2], 20 + n) for n in range(30)]


def test_a_workbook_may_hold_each_kind_of_table_with_typed_and_merged_cells():
    ad, notes = ["a", "A", "https://shop.example"], []
    data = workbook(
        lambda book: book["Sold"].merge_cells("F3:F4"),
        Sold=[
            ["Bookings"],
            [*HEADER, "Sales rep"],
            [7, "m", "cpc", 1.234, date(2027, 2, 1), "DE", *ad, "Ann"],
            [8, "m", "cpc", "0,40", 46419, None, *ad],
            ["Total", None, None, 1.634],
        ],
        Clients=[["Advertiser", "VAT", "Notes"], ["m", 0.19, "pays late"]],
        Slots=[["Placement", "Floor"], ["side", 1.5]],
        Help=[["Fill in one row for each ad"]],
    )
    rest = "advertiser: m, end: 2027-02-01, target: {countries: DE}, ads: [{id: a, title: A, url: 'https://shop.example'}]"
    twin = f"""{{advertisers: [{{id: m, tax: 0.19}}], placements: [{{id: side, floor: 1.5}}], campaigns: [
        {{id: 7, pricing: {{model: cpc, price: 1.234}}, {rest}}},
        {{id: 8, pricing: {{model: cpc, price: 0.4}}, {rest}}}]}}"""
    assert rules("r.xlsx", data, notes=notes) == rules("r.yaml", twin.encode())
    assert all(left_out in " ".join(notes) for left_out in ("Sales rep", "Notes", "'Help'", "totals"))


@pytest.mark.parametrize("heading", ["Country", "Geo", "Max budget", "Flight end", "Devises"])
def test_a_column_that_may_limit_a_campaign_is_never_ignored_unasked(heading):
    data = f"campaign,advertiser,ad,title,url,{heading}\nc,m,a,A,https://shop.example,DE".encode()
    with pytest.raises(UserError, match="Did you mean"):
        rules("r.csv", data)
    assert rules("r.csv", data, **{heading: "target.countries"}).campaigns[0].target.countries == ("DE",)


def inflating():
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" ")
        archive.getinfo("xl/sharedStrings.xml").file_size = 10**9
    return saved.getvalue()


def with_cell(place, value):
    row = ["c", "m", "cpc", 1, None, None, "a", "A", "https://shop.example"]
    return lambda: workbook(lambda book: book["A"].__setitem__(place, value), A=[HEADER, row])


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (with_cell("XFD1048576", 1), "far from the table"),
        (with_cell("CA1000000", 1), "far from the table"),
        (with_cell("J600000", 1), "reaches row 600,000"),
        (with_cell("F2", "#REF!"), "line 2 of the sheet 'A': countries: its formula gives #REF!"),
        (with_cell("E2", "=TODAY()"), "no result in E2"),
        (inflating, "unpacks to over 200 MB"),
        (lambda: workbook(A=[HEADER])[:-99], "is damaged"),
        (lambda: workbook(A=[HEADER], B=[HEADER]), "'A' and 'B' could each be"),
    ],
)
def test_a_workbook_that_cannot_be_trusted_is_refused_with_the_cause(make, said):
    with pytest.raises(UserError, match=said):
        rules("r.xlsx", make())
