"""Reading an HTML5 ad's zip. Its entries' names are only looked up, and never used as paths on a disk."""

import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import IO, NamedTuple

from w3lib.encoding import html_to_unicode

from core.campaigns.sizes import Size
from core.common.errors import UserError

MAX_BYTES = 10_000_000
MAX_UNPACKED_BYTES = 30_000_000
MAX_ENTRIES = 500
MAX_PAGE_BYTES = 2_000_000

_LITTER = re.compile(r"(?:^|/)(?:__MACOSX/|\._|\.DS_Store$|Thumbs\.db$)")
_OUTSIDE = re.compile(r"^/|^[A-Za-z]:|(?:^|/)\.\.(?:/|$)")
_META = re.compile(r"<meta\b[^<>]{0,500}>", re.IGNORECASE)
_SIDES = [re.compile(rf"\b{side}\s*=\s*(\d{{1,4}})(?!\d)", re.IGNORECASE) for side in ("width", "height")]
_IN_NAME = re.compile(r"(?<!\d)([1-9]\d{1,3})x([1-9]\d{1,3})(?!\d)", re.IGNORECASE)
_HEAD = re.compile(r"<head(?:\s[^<>]{0,500})?>", re.IGNORECASE)
_DOCTYPE = re.compile(r"\s*<!doctype[^>]*>|", re.IGNORECASE)
_UTF8_NAME = 0x800


class Bundle(NamedTuple):
    page: str  # the entry with which it starts
    paths: tuple[str, ...]  # of its files, in the order of `files_of`
    size: Size | None


def _path(entry: zipfile.ZipInfo) -> str:
    """Windows may write backslashes, and macOS writes UTF-8 without saying so."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        name = name.encode("cp437", "replace").decode(errors="replace")
    return name.replace("\\", "/").removeprefix("./")


def files_of(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    entries = ((_path(entry), entry) for entry in archive.infolist())
    return {path: entry for path, entry in entries if path and path[-1] != "/" and not _LITTER.search(path)}


def page_text(data: bytes) -> str:
    return html_to_unicode(None, data)[1]


def with_base(markup: str, url: str) -> str:
    """So that a page finds its files when it is shown from another address."""
    start = _HEAD.search(markup) or _DOCTYPE.match(markup)
    place = start.end() if start else 0
    return f'{markup[:place]}<base href="{escape(url)}">{markup[place:]}'


def _stated_size(markup: str) -> Size | None:
    for tag in _META.findall(markup):
        sides = [int(found[1]) for side in _SIDES if (found := side.search(tag))]
        if "ad.size" in tag.lower() and len(sides) == 2 and all(sides):
            return Size(*sides)
    return None


@contextmanager
def _opened(name: str, file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except UserError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        ValueError,
        RuntimeError,
    ) as error:
        raise UserError(f"{name} is damaged or cut off ({error}). Zip or copy it again.") from None


def _check(name: str, archive: zipfile.ZipFile) -> None:
    """`zipfile` unpacks no more of an entry than its stated size, so those sizes can be relied on."""
    entries = archive.infolist()
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise UserError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Make its files smaller.")
    for entry in entries:
        if _OUTSIDE.search(_path(entry)) or stat.S_ISLNK(entry.external_attr >> 16):
            raise UserError(f"{name} has an entry that points outside it: {_path(entry)[:200]!r}.")
        if entry.flag_bits & 1:
            raise UserError(f"{name} is locked with a password. Zip it again without one.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack unbounded
            raise UserError(f"{name} is packed with an unusual method. Zip it again with Deflate.")
    for entry in files_of(archive).values():
        with archive.open(entry) as packed:
            while packed.read(2**16):  # its checksum is compared at the end
                pass


def _first_page(name: str, archive: zipfile.ZipFile) -> tuple[str, Size | None]:
    """Of its pages: one that states a size, then the nearest to the top, then an index."""
    pages = {
        path: entry for path, entry in files_of(archive).items() if path.lower().endswith((".html", ".htm"))
    }
    if not pages:
        is_nested = any(path.lower().endswith(".zip") for path in files_of(archive))
        advice = "It holds other zips: add each of those." if is_nested else "An HTML5 ad needs one."
        raise UserError(f"{name} has no HTML page. {advice}")
    sizes = {}
    for path, entry in pages.items():
        if entry.file_size > MAX_PAGE_BYTES:
            raise UserError(
                f"{name}: {path!r} is over {MAX_PAGE_BYTES // 10**6} MB. Move its images to files."
            )
        with archive.open(entry) as packed:
            sizes[path] = _stated_size(page_text(packed.read(MAX_PAGE_BYTES)))

    def rank(path: str) -> tuple[bool, int, bool]:
        return sizes[path] is None, path.count("/"), not path.lower().rpartition("/")[2].startswith("index.")

    best = min(map(rank, pages))
    first, *rivals = sorted(path for path in pages if rank(path) == best)
    if rivals:
        raise UserError(
            f"{name} holds several ads, such as {first!r} and {rivals[0]!r}. Zip each one by itself."
        )
    return first, sizes[first]


def read_bundle(name: str, file: IO[bytes]) -> Bundle:
    """Without an `ad.size`, a size such as 300x250 in the page's path or the zip's name is taken."""
    file.seek(0)
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UserError(f"{name} is over {MAX_BYTES // 10**6} MB. Make it smaller.")
    too_many = UserError(f"{name} has over {MAX_ENTRIES} files. Leave out those that the ad doesn't use.")
    if data.count(b"PK\x01\x02") > 4 * MAX_ENTRIES:  # before they are listed; folders and litter count here
        raise too_many
    with _opened(name, file) as archive:
        if len(files := files_of(archive)) > MAX_ENTRIES:
            raise too_many
        _check(name, archive)
        page, size = _first_page(name, archive)
    if size is None and (found := _IN_NAME.search(f"{page} {name}")):
        size = Size(int(found[1]), int(found[2]))
    return Bundle(page, tuple(files), size)
