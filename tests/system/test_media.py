"""Uploading zips and videos, and getting them back from the ad server."""

import random

import pytest

from core.common.errors import UserError
from tests.support.daemon import request
from tests.support.magazine import campaign
from tests.support.media import BANNER, mp4, zipped
from tests.support.publisher import png


def test_a_video_larger_than_a_request_is_stored_and_served_in_ranges(daemon, tmp_path):
    (tmp_path / "Spring Film.mov").write_bytes(
        film := mp4(20, content=random.Random(0).randbytes(33_000_000))
    )
    stored = daemon.json("media", "add", tmp_path / "Spring Film.mov")
    assert (stored["kind"], stored["duration"], stored["name"][:12]) == ("video", 20, "spring-film-")
    part = request(stored["url"], headers={"Range": "bytes=7999990-8000009"})
    assert (part.status, part.body) == (206, film[7_999_990:8_000_010])
    assert part.headers["Content-Type"] == "video/mp4"
    assert request(stored["url"], headers={"Range": "bytes=-5"}).body == film[-5:]
    assert request(stored["url"], headers={"Range": "bytes=40000000-"}).status == 416
    assert not any((daemon.home.path / "uploads").iterdir())


def test_pieces_may_be_repeated_but_not_left_out(daemon):
    film, send = mp4(7), lambda **piece: daemon.api.upload("media", name="a", upload="one", **piece)
    assert send(data=film[:50], last=False) == send(data=film[:50], last=False) == {"bytes": 50}
    with pytest.raises(UserError, match="Earlier pieces"):
        send(data=film[60:], offset=60)
    assert request(send(data=film[50:], offset=50)["url"]).body == film


def test_an_image_is_media_too_and_anything_else_is_refused(daemon):
    assert daemon.api.post("media", name="a.png", data=png(600, 500))["size"] == "300x250"
    with pytest.raises(UserError, match="not a kind of file that ads can use"):
        daemon.api.post("media", name="a.mp4", data=b"<svg/>")


def test_a_zip_has_its_own_size_and_its_files_are_confined(daemon):
    files = {"Ad/main.html": BANNER, "Ad/fonts/Größe 1.woff2": "font", "Ad/logo.svg": "<svg/>"}
    stored = daemon.api.post("media", name="ad.zip", data=zipped(files))
    daemon.apply(campaign("zipped", ad={"bundle": stored["name"]}))
    assert stored["size"] == daemon.ad()["size"] == "300x250"
    assert daemon.ad(slots=[{"id": "a", "sizes": ["728x90"]}]) is None
    folder = stored["url"].removesuffix("main.html")
    font = request(f"{folder}fonts/gr%C3%B6%C3%9Fe%201.WOFF2")
    assert (font.body, font.headers["Content-Type"]) == (b"font", "font/woff2")
    assert font.headers["Access-Control-Allow-Origin"] == "*"
    for name in ("main.html", "logo.svg"):
        assert request(folder + name).headers["Content-Security-Policy"] == "sandbox allow-scripts"
    for path in ("../../../admin-token", "..%2f..%2f..%2fadmin-token", "0", ""):
        assert request(folder + path).status == 404


def test_rules_name_only_files_that_are_there_and_of_the_right_kind(daemon):
    sizeless = daemon.api.post("media", name="ad.zip", data=zipped({"a.html": "<p>"}))["name"]
    for ad, cause in (
        ({"bundle": sizeless}, "needs a `size`"),
        ({"video": sizeless}, "goes under `bundle`"),
        ({"video": "gone-0123456789abcdef.mp4"}, "is not uploaded"),
    ):
        with pytest.raises(UserError, match=cause):
            daemon.apply(campaign("wrong", ad=ad))
