"""Reading a video or audio file far enough to know what it is, how long it plays, and that it is whole."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import IO, BinaryIO, Literal, NamedTuple, cast

from tinytag import TinyTag, TinyTagException

from core.campaigns.sizes import Size
from core.common.errors import UserError

MAX_BYTES = 200_000_000
MAX_SECONDS = 3600

_MOST_PARTS = 10_000  # at one level of a container
_UNPLAYABLE = {b"apch", b"apcn", b"apcs", b"apco", b"ap4h", b"AVdn", b"AVdh"}  # ProRes and DNxHD
_XING = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.DOTALL)
_EBML = b"\x1a\x45\xdf\xa3"
_SEGMENT, _INFO, _TIME_SCALE, _DURATION = 0x18538067, 0x1549A966, 0x2AD7B1, 0x4489
_TRACKS, _TRACK, _VIDEO, _WIDTH, _HEIGHT = 0x1654AE6B, 0xAE, 0xE0, 0xB0, 0xBA


class Clip(NamedTuple):
    kind: Literal["video", "audio"]
    extension: str
    duration: float  # in seconds
    frame: Size | None = None


class _Span(NamedTuple):
    start: int
    end: int


def _read(file: IO[bytes], span: _Span, most: int) -> bytes:
    file.seek(span.start)
    return file.read(min(most, span.end - span.start))


def _boxes(file: IO[bytes], within: _Span) -> Iterator[tuple[bytes, _Span]]:
    at, end = within
    while at + 8 <= end:
        head = _read(file, _Span(at, end), 16)
        (length, kind), skip = struct.unpack_from(">I4s", head), 8
        if length == 1:
            length, skip = struct.unpack_from(">Q", head, 8)[0], 16
        length = length or end - at
        if length < skip or at + length > end:
            raise ValueError("it ends too soon")
        yield kind, _Span(at + skip, at + length)
        at += length


def _boxes_at(file: IO[bytes], within: _Span, path: bytes) -> list[_Span]:
    spans = [within]
    for name in path.split(b"/"):
        inside = (box for span in spans for box in _boxes(file, span))
        spans = [span for kind, span in islice(inside, _MOST_PARTS) if kind == name]
    return spans


def _seconds(file: IO[bytes]) -> float:
    file.seek(0)
    return TinyTag.get(file_obj=cast(BinaryIO, file), tags=False).duration or 0.0


def _mp4(name: str, file: IO[bytes], whole: _Span, brand: bytes) -> Clip:
    if not (_boxes_at(file, whole, b"moov") and _boxes_at(file, whole, b"mdat")):
        raise ValueError("its index or its content is missing")
    frame, handlers = None, set()
    for track in _boxes_at(file, whole, b"moov/trak"):
        own = {_read(file, box, 12)[8:] for box in _boxes_at(file, track, b"mdia/hdlr")}
        codecs = {_read(file, box, 16)[12:] for box in _boxes_at(file, track, b"mdia/minf/stbl/stsd")}
        if codecs & _UNPLAYABLE:
            raise UserError(f"{name} is an editing master, which players can't show. Export it as H.264 MP4.")
        handlers |= own
        for header in _boxes_at(file, track, b"tkhd") if b"vide" in own else ():
            frame = frame or Size(*struct.unpack(">H2xH2x", _read(file, header, 96)[-8:]))
    if brand in (b"M4A ", b"M4B ") or (b"soun" in handlers and b"vide" not in handlers):
        return Clip("audio", "m4a", _seconds(file))
    return Clip("video", "mp4", _seconds(file), frame)


def _elements(file: IO[bytes], within: _Span) -> Iterator[tuple[int, _Span]]:
    """EBML. A number's leading zeros tell its length, and a size of all ones means the rest."""
    at, end = within
    while at < end:
        head = _read(file, _Span(at, end), 12)
        id_length = 9 - head[0].bit_length()
        size_length = 9 - head[id_length].bit_length()
        unknown, start = (1 << 7 * size_length) - 1, at + id_length + size_length
        size = int.from_bytes(head[id_length : id_length + size_length]) & unknown
        at = end if size == unknown else start + size
        if at > end:
            raise ValueError("it ends too soon")
        yield int.from_bytes(head[:id_length]), _Span(start, at)


def _values_at(file: IO[bytes], within: _Span, *path: int) -> list[bytes]:
    spans = [within]
    for id in path:
        inside = (element for span in spans for element in _elements(file, span))
        spans = [span for found, span in islice(inside, _MOST_PARTS) if found == id]
    return [_read(file, span, 8) for span in spans]


def _webm(name: str, file: IO[bytes], whole: _Span) -> Clip:
    sides = [_values_at(file, whole, _SEGMENT, _TRACKS, _TRACK, _VIDEO, side) for side in (_WIDTH, _HEIGHT)]
    if not all(sides):
        raise UserError(f"{name} has no picture. Save audio as MP3, M4A, Ogg or WAV.")
    scale = [*map(int.from_bytes, _values_at(file, whole, _SEGMENT, _INFO, _TIME_SCALE)), 10**6][0]
    ticks = [*_values_at(file, whole, _SEGMENT, _INFO, _DURATION), bytes(4)][0]
    [duration] = struct.unpack(">f" if len(ticks) == 4 else ">d", ticks)
    return Clip("video", "webm", duration * scale / 1e9, Size(*(int.from_bytes(side[0]) for side in sides)))


def _ogg(file: IO[bytes], whole: _Span) -> Clip:
    tail = _read(file, _Span(max(0, whole.end - 2**16), whole.end), 2**16)
    page = tail[tail.rindex(b"OggS\0") :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(
        page[27 : 27 + page[26]]
    ):  # its head lists its parts
        raise ValueError("it ends too soon")
    return Clip("audio", "ogg", _seconds(file))


def _mp3(file: IO[bytes], whole: _Span, head: bytes) -> Clip:
    """Most encoders note the length in the first frame. Without that, one that is cut off is just shorter."""
    tags = 10 + sum(byte << 7 * n for n, byte in enumerate(head[9:5:-1])) if head.startswith(b"ID3") else 0
    first = _read(file, _Span(min(tags, whole.end), whole.end), 64)
    if (noted := _XING.search(first)) and int.from_bytes(noted[1]) > whole.end:
        raise ValueError("it ends too soon")
    return Clip("audio", "mp3", _seconds(file))


def _identified(name: str, file: IO[bytes], whole: _Span) -> Clip | None:
    head = _read(file, whole, 64)
    if head[4:8] == b"ftyp" and head[8:12] not in (b"avif", b"avis", b"heic", b"mif1"):
        return _mp4(name, file, whole, head[8:12])
    if head.startswith(_EBML) and b"webm" in head:
        return _webm(name, file, whole)
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        if whole.end < int.from_bytes(head[4:8], "little") < 2**32 - 1:  # a stream leaves the highest
            raise ValueError("it ends too soon")
        return Clip("audio", "wav", _seconds(file))
    if head.startswith(b"OggS") and b"theora" not in head:
        return _ogg(file, whole)
    if (
        head.startswith(b"ID3") or int.from_bytes(head[:2]) & 0xFFE6 == 0xFFE2
    ):  # the start of a Layer III frame
        return _mp3(file, whole, head)
    return None


def read_clip(name: str, file: IO[bytes]) -> Clip | None:
    """None if it is of no format that we play."""
    try:
        clip = _identified(name, file, _Span(0, file.seek(0, io.SEEK_END)))
    except UserError:
        raise
    except (TinyTagException, ValueError, IndexError, struct.error) as error:
        raise UserError(f"{name} is damaged or cut off ({error}). Export or copy it again.") from None
    if clip and not clip.duration >= 0.001:
        raise UserError(
            f"{name} doesn't say how long it plays. It may be damaged, or a stream. Export it again."
        )
    if clip and clip.duration > MAX_SECONDS:
        raise UserError(f"{name} plays for over {MAX_SECONDS // 60} minutes. Make it shorter.")
    return clip and clip._replace(duration=round(clip.duration, 3))
