"""Mailers' merge tags, and the snippet that puts an ad in a newsletter."""

import re
from collections.abc import Iterable
from html import escape
from typing import NamedTuple
from urllib.parse import quote, unquote

from core.campaigns.sizes import Size

PAGE = "https://newsletter.invalid/"  # a newsletter has no address, and this one can be nobody's
BY_HAND = "ISSUE"  # where the mailer has no tag for the issue


class Mailer(NamedTuple):
    name: str
    reader: str
    issue: str = BY_HAND


ANY_MAILER = Mailer("Another mailer", "READER")
MAILERS = (
    Mailer("Mailchimp", "*|UNIQID|*", "*|CAMPAIGN_UID|*"),
    Mailer("beehiiv", "{{subscriber_id}}"),
    Mailer("Brevo", "{{ contact.EMAIL }}"),
    Mailer("Buttondown", "{{ subscriber.id }}"),
    Mailer("Kit", "{{ subscriber.id }}"),
    Mailer("Listmonk", "{{ .Subscriber.UUID }}", "{{ .Campaign.UUID }}"),
    ANY_MAILER,
)

# No id or address has the brackets of a merge tag, or begins and ends with one of the other marks.
_UNFILLED = re.compile(r"[{}\[\]<>]|\*\||^([%$#*~@]).*\1$|^\$\w|^(ISSUE|READER)$")


def is_filled_in(value: str) -> bool:
    """Whether the mailer has put something in place of a merge tag. Editors may escape the tag once more."""
    return bool(value) and not (_UNFILLED.search(value) or _UNFILLED.search(unquote(value)))


def snippets(placement: str, sizes: Iterable[str], public_url: str) -> dict[Mailer, str]:
    """They give no fixed width, so that they take no room when there is no ad."""
    base, widest = (
        f"{escape(public_url)}/v1/email",
        max((size.width for size in map(Size.parse, sizes) if size), default=600),
    )
    style = f"display:block;border:0;max-width:{widest}px;max-width:min(100%,{widest}px)"

    def snippet(mailer: Mailer) -> str:
        query = f"placement={quote(placement, safe='')}&issue={mailer.issue}&reader={mailer.reader}"
        image = f'<img src="{base}/image?{query}"\n       alt="Advertisement" style="{style}">'
        return f'<a href="{base}/click?{query}">\n  {image}\n</a>'

    return {mailer: snippet(mailer) for mailer in MAILERS}
