"""The test of an ad's click before launch: a page that tells where a reader would land."""

from html import escape

import msgspec

from core.campaigns.clicks import Landing, host_of
from core.campaigns.macros import MacroValues

VERDICT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; sandbox allow-popups allow-popups-to-escape-sandbox"
)

_STYLE = ":root{color-scheme:light dark}body{font:15px/1.5 system-ui;margin:1em}a{overflow-wrap:anywhere}"


class Trial(msgspec.Struct, frozen=True, array_like=True):
    """Signed into the click link of an ad that the dashboard runs."""

    campaign: str
    ad: str
    landing: Landing
    expires_at: int


def _page(body: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
        f"<title>Click test</title><style>{_STYLE}</style>{body}"
    )


def notice_page(text: str) -> str:
    return _page(f"<p>{escape(text)}")


def verdict_page(landing: Landing, appended: str, values: MacroValues) -> str:
    url, caution = escape(landing.destination(appended, values)), ""
    if (host := host_of(appended)) and not landing.follows(appended):
        caution = (
            f"<p><b>The ad asked to go on to {escape(host)}, which it does not name.</b> "
            "If that is the agency's, add it to the ad's click hosts."
        )
    return _page(
        f"{caution}<p>A reader's click would be counted, and land on "
        f'<a href="{url}" target="_blank">{url}</a>'
        "<p>This test counts and bills nothing."
    )
