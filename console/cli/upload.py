"""Reading files on the operator's side, and cutting them into pieces for Agent C."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import secrets
import stat
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from msgspec.structs import replace

from agents.runtime.calls import ImportChunk
from core.common.errors import UserError
from core.weblogs.hit import MAX_LINE_BYTES
from core.weblogs.reader import Reader
from core.weblogs.wrappers import ends_within_line

PIECE_BYTES = 2560 * 1024
PIECE_LINES = 10_000  # keeps the transaction that stores a piece short
PAGES_A_PIECE = 200
PAGE_BYTES_A_PIECE = 768 * 1024
MAX_PAGE_BYTES = 10_000_000
STANDARD_INPUT = "-"

_Stream = io.BufferedReader | gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile

_UNSUPPORTED = {b"PK\x03\x04": "zip", b"\x28\xb5\x2f\xfd": "zstd"}


def files(paths: Sequence[str]) -> list[str]:
    """The files to import, each once. A folder gives all below it but the hidden ones, oldest first."""
    found: list[str] = []
    for name in paths:
        try:
            found += [name] if name == STANDARD_INPUT else _expand(name)
        except OSError as error:
            raise UserError(f"{error.filename} can't be read: {error.strerror}") from None
    return list(dict.fromkeys(found))


def _expand(name: str) -> list[str]:
    path = Path(name)
    if not stat.S_ISDIR(path.stat().st_mode):
        return [name]
    inside = [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not inside:
        raise UserError(f"The folder {name} has no files that can be read")
    return [str(file) for file in sorted(inside, key=lambda file: (file.stat().st_mtime, file))]


def pieces(path: str, site: str | None) -> Iterator[tuple[ImportChunk, float]]:
    """The file's pieces, each with the fraction of the file that is done (0 until the end for a pipe).

    A damaged archive gives the whole lines before the damage, and then a `UserError`.
    """
    name = "standard input" if path == STANDARD_INPUT else os.fsencode(path).decode(errors="replace")
    try:
        with _open(path) as source:
            stream = cast(io.BufferedReader, source)
            earlier = _undated_span(stream, name) if path != STANDARD_INPUT and stream.seekable() else 0.0
            for chunk, done in _pieces(stream, name, site):
                yield replace(chunk, modified_at=chunk.modified_at - earlier), done
    except OSError as error:
        raise UserError(f"{name} can't be read: {error.strerror}") from None


def _undated_span(source: io.BufferedReader, name: str) -> float:
    """How long a log with no dates runs on after its first piece, from which Agent C has to date it."""
    reader, ends = Reader(), []
    with suppress(UserError):  # the import proper reports it
        for chunk, _ in _pieces(source, name, None):
            if chunk.number or (b"#" in chunk.data[:1000] and not chunk.last):
                reader.read(chunk.data, chunk.modified_at, None)
            if reader.first_midnight is None or reader.header.calendar.header_at is not None:
                break
            ends.append(reader.header.calendar.latest or 0.0)
    source.seek(0)
    return ends[-1] - ends[0] if ends else 0.0


def _pieces(source: io.BufferedReader, name: str, site: str | None) -> Iterator[tuple[ImportChunk, float]]:
    facts = os.fstat(source.fileno())
    size = facts.st_size if stat.S_ISREG(facts.st_mode) else 0
    modified_at = facts.st_mtime if size else time.time()
    upload, number, length, count = secrets.token_hex(16), 0, 0, 0
    runs: list[bytes] = []

    def piece(last: bool) -> tuple[ImportChunk, float]:
        chunk = ImportChunk(
            upload=upload,
            number=number,
            name=name,
            data=b"".join(runs),
            last=last,
            modified_at=modified_at,
            site=site,
        )
        return chunk, 1.0 if last else min(source.tell() / size, 1.0) if size else 0.0

    try:
        for lines in _whole_lines(_as_utf8(_decompressed(source, name))):
            is_full = length >= PIECE_BYTES or count >= PIECE_LINES
            if is_full and (length >= PIECE_BYTES + 2 * MAX_LINE_BYTES or not ends_within_line(runs[-1])):
                yield piece(last=False)
                number, runs, length, count = number + 1, [], 0, 0
            runs.append(lines)
            length += len(lines)
            count += lines.count(b"\n")
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        yield piece(last=True)
        cause = "is cut short" if isinstance(error, EOFError) else f"is damaged ({error})"
        raise UserError(
            f"{name} {cause}. The lines before that point were imported. Import a whole copy to add the rest"
        ) from None
    yield piece(last=True)


def page_lines(path: str) -> Iterator[dict[int, bytes]]:
    """A file of pages in pieces, each with its lines by number."""
    lines: dict[int, bytes] = {}
    try:
        with _open(path) as source:
            stream = _as_utf8(_decompressed(cast(io.BufferedReader, source), path))
            for number, line in enumerate(iter(lambda: stream.readline(MAX_PAGE_BYTES + 1), b""), 1):
                if len(line) > MAX_PAGE_BYTES:
                    raise UserError(f"{path}, line {number}: it is longer than {MAX_PAGE_BYTES // 10**6} MB.")
                if line.strip():
                    lines[number] = line
                if len(lines) >= PAGES_A_PIECE or sum(map(len, lines.values())) >= PAGE_BYTES_A_PIECE:
                    yield lines
                    lines = {}
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"{path} can't be read to its end: {error}") from None
    yield lines


def _open(path: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else Path(path).open("rb")


def _decompressed(source: io.BufferedReader, name: str) -> _Stream:
    magic = source.peek(6)
    if kind := _UNSUPPORTED.get(magic[:4]):
        raise UserError(f"{name} is a {kind} file. Unpack it first, or pipe it to: smarttarget import -")
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=source)
    if magic.startswith(b"BZh"):
        return bz2.BZ2File(source)
    return lzma.LZMAFile(source) if magic.startswith(b"\xfd7zXZ\0") else source


class _FromUtf16(io.RawIOBase):
    def __init__(self, stream: _Stream) -> None:
        self._stream, self._decode = stream, codecs.getincrementaldecoder("utf-16")("replace").decode

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and (block := self._stream.read1(len(buffer) // 4)):  # it grows by half at most
            data = self._decode(block).encode()
        buffer[: len(data)] = data
        return len(data)


def _as_utf8(stream: _Stream) -> io.BufferedIOBase:
    """PowerShell and Notepad save UTF-16, with a mark at the start."""
    is_wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return io.BufferedReader(_FromUtf16(stream)) if is_wide else stream


def _whole_lines(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Runs of lines. Of a line past the limit, only enough is held for Agent C to reject it."""
    start = b""  # of a line that has not ended yet
    while block := stream.read1(MAX_LINE_BYTES):
        block = block.strip(b"\0")  # the hole that logrotate's copytruncate can leave
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end:
            yield start + block[:end]
            start = b""
        start = (start + block[end:])[: MAX_LINE_BYTES + 1]
    if start:
        yield start
