"""What happens on a site, in the one form shared by live traffic and imported logs.

Times are seconds since the epoch, and money is in millionths. `visitor` is a random surrogate, or None
where nobody may be, or could be, identified.
"""

from enum import IntEnum

import msgspec


class PageView(msgspec.Struct, frozen=True, gc=False):
    at: float
    page: int
    visitor: int | None = None
    visit: int = 0  # keyed hash of a log's session id; 0 where only pauses part sessions
    consented: bool = False  # only then may the view feed a profile
    imported: bool = False
    search: str = ""  # keywords, separated by spaces
    previous_dwell_s: float | None = None


class Kind(IntEnum):
    IMPRESSION = 1
    CLICK = 2
    CONVERSION = 3  # an order that a browser reported: counted, never billed
    VERIFIED = 4  # an order that the advertiser reported
    CONFIRMED = 5  # the advertiser's word on an order that a browser reported first
    REFUND = 6
    TIME = 7  # one day of a time-priced campaign
    VIEWABLE = 8  # half of a counted ad was in view for a second: reported, never billed or learned from
    FREE_CLICK = 9  # a click that did not count, such as a repeat. It is kept since an order may follow it
    START = 10  # these five say how far a counted video or audio ad was played
    FIRST_QUARTILE = 11
    MIDPOINT = 12
    THIRD_QUARTILE = 13
    COMPLETE = 14


# What may follow a counted impression. These are free, and name no visitor.
FOLLOW_UPS = frozenset(
    {Kind.VIEWABLE, Kind.START, Kind.FIRST_QUARTILE, Kind.MIDPOINT, Kind.THIRD_QUARTILE, Kind.COMPLETE}
)


class AdEvent(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    at: float
    ad: int
    page: int = 0
    visitor: int | None = None
    visit: int = 0
    consented: bool = False
    imported: bool = False  # imported events teach the models, and are never billed or reported
    serial: int | None = None  # names one choice of an ad; its impression and its click share it
    terms_id: int | None = msgspec.field(default=None, name="offer")  # stored under that name
    cost: int = 0
    value: int = 0  # of an order
    site: str = ""
    placement: str = ""
    topic: int | None = None
    pattern: int | None = None
    evidence: bytes = b""  # how the ad was chosen, for learning
    arm: int | None = None  # of an experiment
    page_view: int | None = None  # only where the arm was drawn for the page view, and not for a visitor
    click: int | None = None  # for an order in an arm: the serial that leads to its visitor, while kept
    country: str = ""
    device: str = ""
