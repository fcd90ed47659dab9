from datetime import date
from decimal import Decimal

import pytest

from core.common.currencies import check_currency
from core.common.errors import UserError
from core.common.tables import currency_marks, date_reader, number_reader, read_table


@pytest.mark.parametrize(
    "text",
    [
        'order_id,value\n7,"a,b"\n',
        "\ufeffSales, May\r\n\r\nOrder ID;VALUE;\r\n;;\r\n7;a,b;\r\n",
        'sep=\t\n"orderId"\t"Value"\n 7 \ta,b\norderId\tValue',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    [row] = read_table("t.csv", text.encode(), ["order_id", "value"]).rows
    assert (row.cells["order_id"], row.cells["value"]) == ("7", "a,b")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"a,b\n", "no header row with the columns id"),
        (b"id,b\n1,2,5\n", "line 2: there are more cells"),
        (b'id,b\n\n1,"2\n3,4\n', "line 3: unexpected end of data"),
        (b"id,ID\n", "there twice"),
        (b"id\n\xe9", "UTF-8"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(data, said):
    with pytest.raises(UserError, match=said):
        read_table("t.csv", data, ["id"])


@pytest.mark.parametrize(
    ("column", "first"),
    [
        (["1.234,5"], "1234.5"),
        (["$1,234.50"], "1234.5"),
        (["1.234", "0,5"], "1234"),
        (["1,234", "2,5 €"], "1.234"),
    ],
)
def test_a_number_is_read_in_its_columns_style(column, first):
    assert number_reader(column, ";")(column[0]) == Decimal(first)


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
