from datetime import date
from decimal import Decimal

import pytest

from core.common.cells import currency_marks, date_reader, number_reader
from core.common.columns import Layout
from core.common.currencies import check_currency
from core.common.errors import UserError
from core.common.tables import File, read_table


def rows(data, *keys):
    layout = Layout(dict.fromkeys(keys, ()), keys[:1])
    return [row.cells for row in read_table(File("t.csv", data), layout, []).rows()]


@pytest.mark.parametrize(
    "text",
    [
        'order_id,value\n7,"a,b"\n',
        "\ufeffSales, May\r\n\r\nOrder ID;VALUE;\r\n;;\r\n7;a,b;\r\n",
        'sep=\t\n"orderId"\t"Value"\n 7 \ta,b\norderId\tValue',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert rows(text.encode(), "order_id", "value") == [{"order_id": "7", "value": "a,b"}]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *((encoding, "Bäckerei Müller 5 €") for encoding in ("cp1252", "utf-16", "utf-16-le", "utf-16-be")),
        *(
            ("cp1252", words)
            for words in ("Café", "£5", "Señor Niño", "Søren på Ærø", "“Crème” – à l’été", "São João")
        ),
        ("cp1250", "Świeże bułki, 5 zł"),
        ("cp1251", "Свежий хлеб каждый день"),
        ("cp932", "焼きたてのパンを毎日お届けします"),
    ],
)
def test_text_is_read_in_the_encoding_that_it_was_saved_in(encoding, words):
    assert rows(f"id\tname\r\n1\t{words}\r\n".encode(encoding), "id", "name") == [{"id": "1", "name": words}]


@pytest.mark.parametrize("last", ["Total,,12.50", "Grand total:,,$12.50", ",Summe,12", ",,12.50"])
def test_a_row_of_totals_is_left_out(last):
    assert [row["id"] for row in rows(f"id,b,c\nTotal,x,1\n{last}\n,,\n".encode(), "id")] == ["Total"]


@pytest.mark.parametrize(
    "text",
    [
        *("1/5/27", "01-05-2027", "5.1.27", "2027/1/5", "20270105", "46392", "46392.75", "1/5/27 2:00 PM"),
        *(
            "5 Jan 2027",
            "5-Jan-27",
            "January 5th, 2027",
            "5. Januar 2027",
            "5 janv. 2027",
            "Dienstag, 5. Januar 2027",
            "2027年1月5日",
            "5 de enero de 2027",
        ),
        *("Tue, 5 Jan 2027 10:00:00 GMT", "2027-01-05T23:00:00-08:00"),
    ],
)
def test_a_date_is_read_however_it_is_spelt(text):
    assert date_reader([text, "1/31/27", "2027-02-01"])(text) == date(2027, 1, 5)


@pytest.mark.parametrize(
    "text", ["Jan-27", "5 Jan", "Jan 2027", "27/01/05", "27-01-28", "1/5/27", "2027", "May"]
)
def test_a_date_with_a_part_missing_or_two_meanings_is_refused(text):
    with pytest.raises(ValueError, match="Write it like"):
        date_reader([text])(text)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"a,b\n", "no header row with the columns id"),
        (b"id,b\n1,2,5\n", "line 2: there are more cells"),
        (b'id,b\n\n1,"2\n3,4\n', "line 3: unexpected end of data"),
        (b"id\n1\0", "line 2: there is a NUL"),
        (b"id,ID\n", "there twice"),
        ("id\nÄÖÜ\n".encode() + b"\xe9", "line 3: this is not UTF-8"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(data, said):
    with pytest.raises(UserError, match=said):
        rows(data, "id")


@pytest.mark.parametrize(
    ("column", "first"),
    [
        (["1.234,5"], "1234.5"),
        (["$1,234.50"], "1234.5"),
        (["０．４５"], "0.45"),
        (["4,50 kr"], "4.5"),
        (["1 500:-"], "1500"),
        (["1.500,- €", "0,5"], "1500"),
        (["₹1,23,456.50"], "123456.5"),
        (["0,400"], "0.4"),
        (["1.234", "0,5"], "1234"),
        (["1,234", "2,5 €"], "1.234"),
    ],
)
def test_a_number_is_read_in_its_columns_style(column, first):
    assert number_reader(column, ";")(column[0]) == Decimal(first)


def test_what_a_mac_saves_keeps_its_letters():
    text = "id;advertiser;title;url\nbrot;Bäckerei Müller;Frische Brötchen;https://bakery.example/\n"
    assert rows(text.encode("mac_roman"), "advertiser") == [{"advertiser": "Bäckerei Müller"}]


def test_an_ambiguous_number_or_date_is_not_guessed():
    with pytest.raises(ValueError, match="could be"):
        number_reader(["1.234"], ";")("1.234")
    with pytest.raises(ValueError, match="could be"):
        date_reader(["01/02/2027"])("01/02/2027")
    assert date_reader(["01/02/2027", "01/13/2027"])("01/02/2027") == date(2027, 1, 2)
    assert date_reader([])("01.02.2027") == date(2027, 2, 1)


@pytest.mark.parametrize(
    "text",
    [
        *("($1,040.50)", "$(1,040.50)", "(1040.50) USD", "<1,040.50>", "1,040.50 CR", "1040.50Cr."),
        *("-$1040.50", "$-1040.50", "1.040,50-", "− 1 040,50 €", "–1'040.50", "▲1,040.50"),
    ],
)
def test_a_negative_amount_is_read_however_an_accountant_writes_it(text):
    assert number_reader([text], ",")(text) == Decimal("-1040.5")


@pytest.mark.parametrize(
    "text", ["(40", "(-40)", "--40", "40 DR", "40k", "4E+1", "40 50", "10-20", "$", "40%"]
)
def test_an_amount_with_anything_else_around_it_is_refused(text):
    with pytest.raises(ValueError, match="not a number"):
        number_reader([text], ",")(text)


@pytest.mark.parametrize(
    ("currency", "own", "foreign"),
    [
        ("USD", ["5", "$5", "US$5", "5 usd"], ["CA$5", "R$ 5", "$5 CAD", "¥5", "5 kr"]),
        ("CAD", ["$5", "CA$5", "C$5"], ["US$5", "USD 5"]),
        ("JPY", ["¥5", "￥5", "5円"], ["CN¥5", "$5"]),
        ("CHF", ["Fr. 5.–"], ["5 Euro"]),
        ("DKK", ["5 kr.", "kr 5"], ["5 €", "SEK 5"]),
        ("€", ["5 €", "EUR 5"], ["£5", "GBP 5"]),
    ],
)
def test_a_code_or_sign_must_be_one_that_the_currency_is_written_with(currency, own, foreign):
    for text in own:
        assert number_reader([text], ",")(text) == 5
        check_currency(currency_marks(text), currency)
    for text in foreign:
        with pytest.raises(ValueError, match="prices are in"):
            check_currency(currency_marks(text), currency)
