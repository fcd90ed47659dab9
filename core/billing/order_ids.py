"""What spreadsheets do to order ids that look like numbers."""

import re

_LONGEST_PADDING = 24  # digits
_NUMBER = re.compile(r"""(?:'|="|#)?(\d+|\d{1,3}(?:[,.\s]\d{3})+)(?:[.,]00?)?"?""")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+E\+?|E\+)\d\d?", re.IGNORECASE)


def has_lost_digits(order_id: str) -> bool:
    """5412345678901 is saved as 5.41235E+12, and so are millions of other ids."""
    return bool(_SCIENTIFIC.fullmatch(order_id))


def other_spellings(order_id: str) -> list[str]:
    """What this id may have been in an earlier file: 123 for 000123, and the other way round.

    Ids are stored as hashes of their exact text, so each spelling has to be looked up.
    """
    match = _NUMBER.fullmatch(order_id)
    if not match:
        return []
    digits = re.sub(r"\D", "", match[1]).lstrip("0") or "0"
    padded = [digits.zfill(width) for width in range(len(digits), max(len(digits), _LONGEST_PADDING) + 1)]
    as_text = [form.format(id) for id in padded for form in ("'{}", '="{}"', "#{}")]
    grouped = [re.sub(r"\B(?=(?:\d{3})+$)", mark, digits) for mark in ",. "]
    fractions = [digits + end for end in (".0", ".00", ",00")]
    return [id for id in dict.fromkeys(padded + as_text + grouped + fractions) if id != order_id]
