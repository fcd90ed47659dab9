from types import SimpleNamespace

from aiohttp.test_utils import make_mocked_request

from console.admin.access import OWNER, USER
from console.dashboard.context import Context
from core.common.settings import Settings
from tests.support.dashboard import Page


def rendered(template, rows, **values):
    request = make_mocked_request("GET", "/")
    request[USER] = OWNER
    ctx = Context(request, SimpleNamespace(settings=Settings()), {})
    return Page(ctx.render(template, paged=ctx.paginate(rows), **values)).text


def test_a_pattern_lists_only_the_ads_that_were_clicked():
    ads = [{"ad": "liked", "clicked": 2, "shown": 9}, {"ad": "ignored", "clicked": 0, "shown": 9}]
    patterns = [{"id": n, "sessions": 5, "share": 0.5, "pages": [], "ads": ads[n:]} for n in range(2)]
    text = rendered("patterns.html", patterns, patterns=patterns)
    assert ("liked" in text, "ignored" in text, text.count("No clicks from")) == (True, False, 1)


def test_a_groups_intervals_are_written_out():
    shares = {"gender": {"female": {"share": 0.6, "low": 0.5, "high": 0.7}}}
    report = {"notes": [], "attributes": ["gender"], "least_group": 20, "hidden": 0}
    groups = [{"name": "music", "visitors": 90, "shares": shares}]
    text = rendered(
        "audience.html", groups, report=report, everyone=None, by="topic", kinds={"topic": "Topic"}
    )
    assert "female: 60% (50%–70%)" in text
