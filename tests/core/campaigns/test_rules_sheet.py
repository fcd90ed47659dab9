import pytest

from core.campaigns.rules_file import read_rules
from core.common.errors import UserError

YAML = """
campaigns:
  - id: 007
    advertiser: Café
    pricing: {model: cpc, price: 0.4}
    budget: {total: 1250.5}
    goal: {impressions: 10000}
    end: 2027-01-31
    target: {countries: [NO, DE], values: {plan: [free]}, exclude: {urls: ["/a/*"]}}
    ads:
      - {id: a, title: "One, two", url: "https://shop.example"}
      - {id: b, title: Three, url: "https://shop.example"}
"""
PLAIN = """\
id,advertiser,pricing.model,pricing.price,budget.total,goal.impressions,end,countries,values,exclude_urls,ad_id,title,url
007,Café,cpc,0.40,1250.50,10000.0,2027-01-31,"NO,DE",plan=free,/a/*,a,"One, two",https://shop.example
007,Café,cpc,0.4,,,,,,,b,Three,https://shop.example
"""
AS_SAVED = """\ufeffCampaigns 2027;;

Campaign;ADVERTISER;Model;Price;Total budget;Impressions;End date;Countries;Values;Exclude URLs;Ad;Title;URL\r
007;Café;CPC;0,40 €;1.250,50;10.000;31.01.2027;NO, DE;plan=free;/a/*;a;One, two;https://shop.example\r
;;;;;;;;;;;;\r
;;;;;;;;;;b;Three;https://shop.example\r
"""


@pytest.mark.parametrize("text", [PLAIN, AS_SAVED])
def test_a_spreadsheet_gives_the_same_rules_as_yaml(text):
    assert read_rules("r.CSV", text.encode()) == read_rules("r.yaml", YAML.encode())


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("cpc,0.4,", "cpc,0.5,", "line 3: pricing_price: it differs from line 2"),
        ("countries", "contries", "the column 'contries' is not known"),
        ("2027-01-31", "01/02/2027", "line 2: end: '01/02/2027' could be day first"),
        ("Three,https://", "Three,", r"line 3: campaigns\[0\].ads\[1\].url"),
        ("values", "target_countries", "mean the same"),
    ],
)
def test_a_mistake_in_a_spreadsheet_is_named_by_its_line(old, new, said):
    with pytest.raises(UserError, match=said):
        read_rules("r.csv", PLAIN.replace(old, new).encode())


def test_a_spreadsheet_carries_what_sales_teams_promise():
    sheet = """\
Campaign;Advertiser;Optimize;Roadblock;Separation;Per week;Caps total;Total;Ad;Title;URL;\
Weight;Ad start;Ad end date;Paused
c;Shop;Viewability;TRUE;cars, banks;10;1.000;50;a;A;https://shop.example;2,5;20.01.2027;31.01.2027;0
;;;;;;;;b;B;https://shop.example;1;;;1
"""
    same = """campaigns:
      - {id: c, advertiser: Shop, optimise: viewability, roadblock: true, separation: [cars, banks],
         caps: {per_week: 10, total: 1000}, budget: {total: 50}, ads: [
           {id: a, title: A, url: "https://shop.example", weight: 2.5, start: 2027-01-20, end: 2027-01-31},
           {id: b, title: B, url: "https://shop.example", weight: 1, paused: true}]}"""
    assert read_rules("r.csv", sheet.encode()) == read_rules("r.yaml", same.encode())


def test_only_rows_that_are_not_blank_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("core.campaigns.rules_sheet.MAX_ROWS", 2)
    assert read_rules("r.csv", (PLAIN + ",,,\n" * 5).encode()).campaigns
    with pytest.raises(UserError, match="more than 2 rows"):
        read_rules("r.csv", (PLAIN + "b,B\n").encode())


def test_a_price_in_another_currency_is_refused():
    assert read_rules("r.csv", AS_SAVED.encode(), "EUR") == read_rules("r.yaml", YAML.encode())
    with pytest.raises(UserError, match="line 4: price: the amount is in €, and prices are in USD"):
        read_rules("r.csv", AS_SAVED.encode(), "USD")
    with pytest.raises(UserError, match="budget_total: the amount is in £"):
        read_rules("r.csv", PLAIN.replace("budget.total", "Budget total (£)").encode(), "USD")


@pytest.mark.parametrize(
    ("sheet", "same"),
    [
        (
            'Advertiser;Name;Address;E-mail;Commission;VAT\nm;M GmbH;"1 Road\nTown";a@m.example;15%;0,19',
            """advertisers: [{id: m, name: M GmbH, address: "1 Road\\nTown", email: a@m.example,
                              commission: 0.15, tax: 0.19}]""",
        ),
        (
            'placement,sizes,floor,model,price,end\nside,"300x250, 300x600",1.5,,,\nfar,,,CPM,2,2027-01-31',
            """placements: [{id: side, sizes: [300x250, 300x600], floor: 1.5},
                            {id: far, cost: {model: cpm, price: 2, end: 2027-01-31}}]""",
        ),
    ],
)
def test_a_table_may_list_advertisers_or_placements(sheet, same):
    assert read_rules("r.csv", sheet.encode()) == read_rules("r.yaml", same.encode())


def test_a_campaign_with_a_placement_column_is_not_taken_to_define_one():
    with pytest.raises(UserError, match="the column 'placement' is not known"):
        read_rules("r.csv", PLAIN.replace("countries", "placement").encode())
