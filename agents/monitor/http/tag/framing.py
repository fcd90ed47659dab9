"""The page around an advertiser's code, for readers and for the dashboard's trial."""

import json
from functools import cache
from importlib.resources import files

import rjsmin

from core.campaigns.clicks import Landing, host_of
from core.campaigns.macros import MacroValues, expand

SANDBOX = "sandbox allow-scripts allow-popups allow-popups-to-escape-sandbox"

_PARTS = ("confined.js", "links.js", "frame.js")


@cache
def _script() -> str:
    folder = files(__package__)
    return str(rjsmin.jsmin("".join(folder.joinpath(name).read_text(encoding="utf-8") for name in _PARTS)))


def frame_page(markup: str, landing: Landing, values: MacroValues, *, is_bundle: bool) -> str:
    """A zip's `clickTag` is a stand-in for ours. One that a pasted tag sets is the agency's tracker."""
    ad = {
        "click": values.click_url,
        "home": host_of(landing.url),
        "hosts": sorted(landing.hosts),
        "isReplaced": is_bundle,
    }
    script = "{const ad=" + json.dumps(ad).replace("<", "\\u003c") + f";{_script()}}}"
    head = f'<!doctype html><base target="_blank"><script>{script}</script><style>body{{margin:0}}</style>'
    return f"{head}{'' if is_bundle else '<body>'}{expand(markup, landing.filled(values))}"
