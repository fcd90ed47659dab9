"""Zips, videos and audio files as advertisers send them, and as they arrive damaged."""

import io
import random
import struct
import tracemalloc
import zipfile
from contextlib import suppress

import pytest

from core.campaigns.bundles import read_bundle, with_base
from core.campaigns.clips import read_clip
from core.common.errors import UserError
from tests.support.media import BANNER, mp3, mp4, wav, webm, zipped

PLAIN = "<p>No size"


def bundle(data, name="ad.zip"):
    return read_bundle(name, io.BytesIO(data))


def clip(data):
    return read_clip("spot", io.BytesIO(data))


@pytest.mark.parametrize(
    ("files", "page", "size"),
    [
        ({"index.html": BANNER}, "index.html", (300, 250)),
        (
            {"Ad/": "", "Ad/Spring.HTML": BANNER, "__MACOSX/Ad/._Spring.HTML": "x"},
            "Ad/Spring.HTML",
            (300, 250),
        ),
        ({"index.html": PLAIN, "ad\\a.html": BANNER}, "ad/a.html", (300, 250)),
        ({"index.htm": BANNER, "backup.html": BANNER}, "index.htm", (300, 250)),
        ({"a.html": "<META content='height = 90, width=728px' name=ad.size>"}, "a.html", (728, 90)),
        ({"a.html": BANNER.encode("utf-16")}, "a.html", (300, 250)),
        ({"spring_160x600/a.html": PLAIN}, "spring_160x600/a.html", (160, 600)),
        ({"a.html": PLAIN}, "a.html", None),
    ],
)
def test_a_zip_gives_its_first_page_and_its_size(files, page, size):
    found = bundle(zipped(files))
    assert (found.page, found.size) == (page, size)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        *(
            ({"index.html": BANNER, path: "x"}, "points outside")
            for path in ("../a", "/a", "a\\..\\..\\b", "C:/a")
        ),
        ({"a.png": "x"}, "no HTML page"),
        ({"300x250.zip": "x"}, "other zips"),
        ({"a/index.html": BANNER, "b/index.html": BANNER}, "several ads"),
        ({"index.html": BANNER} | {f"{n}.js": "" for n in range(500)}, "over 500 files"),
    ],
)
def test_a_zip_that_is_not_one_sound_ad_is_refused(files, cause):
    with pytest.raises(UserError, match=cause):
        bundle(zipped(files))


def test_a_zip_cannot_exhaust_memory_even_if_it_lies_about_its_size():
    honest = zipped({"index.html": BANNER, "zeros": bytes(40_000_000)})
    lying = honest.replace(struct.pack("<I", 40_000_000), struct.pack("<I", 100))
    bzipped = zipped({"index.html": BANNER}, zipfile.ZIP_BZIP2)
    tracemalloc.start()
    try:
        for data, cause in (
            (honest, "unpacks to over 30 MB"),
            (lying, "damaged"),
            (bzipped, "unusual method"),
        ):
            with pytest.raises(UserError, match=cause):
                bundle(data)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("page", "based"),
    [
        ("<!DOCTYPE html><HEAD id=a><title>", '<!DOCTYPE html><HEAD id=a><base href="u"><title>'),
        ("<!DOCTYPE html><header>", '<!DOCTYPE html><base href="u"><header>'),
        ("<p>", '<base href="u"><p>'),
    ],
)
def test_the_base_comes_before_anything_that_needs_it(page, based):
    assert with_base(page, "u") == based


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (mp4(15.5), ("video", "mp4", 15.5, (640, 360))),
        (mp4(30, b"soun", b"none"), ("audio", "m4a", 30, None)),
        (webm(6), ("video", "webm", 6, (640, 360))),
        (wav(2), ("audio", "wav", 2, None)),
        (mp3(3), ("audio", "mp3", pytest.approx(3, abs=0.05), None)),
        (b"<svg/>", None),
    ],
    ids=range(6),
)
def test_a_clip_is_known_by_its_content(data, expected):
    assert clip(data) == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        *((whole[:-10], "cut off") for whole in (mp4(), webm(), wav(), mp3())),
        (mp4(0), "how long"),
        (b"ID3" + bytes(100), "damaged"),
        (mp4(4000), "over 60 minutes"),
        (mp4(codec=b"apch"), "editing master"),
    ],
    ids=range(8),
)
def test_a_clip_that_would_not_play_is_refused(data, cause):
    with pytest.raises(UserError, match=cause):
        clip(data)


def test_damage_anywhere_is_taken_or_refused_and_never_a_crash():
    rng = random.Random(0)
    samples = [(clip, data) for data in (mp4(), webm(), wav(1)[:200], mp3(0.1))]
    for read, whole in [*samples, (bundle, zipped({"index.html": BANNER}))] * 300:
        data = bytearray(whole)
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 255, rng.randrange(256)])
        with suppress(UserError):
            found = read(bytes(data))
            assert found is None or (found.page in found.paths if read is bundle else found.duration > 0)
