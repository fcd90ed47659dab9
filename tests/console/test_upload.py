import bz2
import gzip
import lzma
import os
import subprocess
import sys

import pytest

from console.cli.upload import PIECE_BYTES, files, pieces
from core.common.errors import UserError
from core.weblogs.hit import MAX_LINE_BYTES

LINES = b"".join(b"line %d of a log, padded %s\n" % (number, b"." * 70) for number in range(22_000))


def written(tmp_path, data):
    (tmp_path / "access").write_bytes(data)
    return str(tmp_path / "access")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_a_file_is_unpacked_by_its_content_and_cut_at_line_ends(tmp_path, pack):
    chunks, fractions = zip(
        *pieces(written(tmp_path, pack(LINES) + pack(b"end")), "example.org"), strict=True
    )
    assert b"".join(chunk.data for chunk in chunks) == LINES + b"end"
    assert [(chunk.number, chunk.last) for chunk in chunks] == [(0, False), (1, False), (2, True)]
    assert all(chunk.data.endswith(b"\n") for chunk in chunks[:-1])
    assert len({(chunk.upload, chunk.site) for chunk in chunks}) == 1
    assert 0 < fractions[0] <= fractions[1] <= fractions[2] == 1


def test_a_cut_archive_gives_its_whole_lines_and_then_says_so(tmp_path):
    packed, chunks = gzip.compress(LINES), []
    with pytest.raises(UserError, match="cut short"):
        chunks.extend(chunk for chunk, _ in pieces(written(tmp_path, packed[: len(packed) // 2]), None))
    data = b"".join(chunk.data for chunk in chunks)
    assert chunks[-1].last and data.endswith(b"\n") and LINES.startswith(data) and len(data) > len(LINES) / 3


def test_a_huge_line_is_clipped_and_its_neighbours_are_kept(tmp_path):
    ((chunk, _),) = pieces(written(tmp_path, b"a\n" + b"x" * 10 * PIECE_BYTES + b"\nb\n"), None)
    before, huge, after = chunk.data.splitlines()
    assert (before, after) == (b"a", b"b") and MAX_LINE_BYTES < len(huge) <= 2 * MAX_LINE_BYTES + 1


def test_the_hole_that_copytruncate_leaves_is_skipped(tmp_path):
    assert [chunk.data for chunk, _ in pieces(written(tmp_path, bytes(200_000) + b"a\n"), None)] == [b"a\n"]


def test_a_zip_file_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match="is a zip file"):
        list(pieces(written(tmp_path, b"PK\x03\x04rest"), None))


def test_standard_input_may_be_compressed_and_needs_no_heavy_import():
    program = (
        "import sys; from console.cli.upload import pieces;"
        "print([(c.name, c.data) for c, _ in pieces('-', None)], 'numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], input=gzip.compress(b"a\n"), capture_output=True)
    assert done.stdout.strip() == rb"[('standard input', b'a\n')] False"


def test_a_folder_gives_its_visible_files_oldest_first(tmp_path):
    (tmp_path / "old").mkdir()
    for age, name in enumerate(["a.log", ".hidden", "old/b.log"]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 1000 - age))
    assert files([str(tmp_path), "-"]) == [str(tmp_path / "old/b.log"), str(tmp_path / "a.log"), "-"]


def test_a_missing_file_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"nothing\.log can't be read: No such file"):
        files([str(tmp_path / "nothing.log")])
    with pytest.raises(UserError, match="has no files"):
        files([str(tmp_path)])
