"""Links that show a campaign's ads on a real page.

The ticket stands in the address's fragment. Browsers send that to no site and in no referrer, and it is
no part of a page's canonical address. The tag passes it on as it does the rest of the address.
"""

import msgspec

MARK = "#smarttarget-preview="
VALID_S = 7 * 86_400  # long enough for an advertiser to approve the ad


class Ticket(msgspec.Struct, frozen=True, array_like=True):
    campaign: str
    ad: str | None  # None is any of its ads
    expires_at: int


def link(page: str, signed: str) -> str:
    return page.strip().partition("#")[0] + MARK + signed
