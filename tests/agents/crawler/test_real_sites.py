import tarfile

import pytest


@pytest.mark.parametrize(("name", "count"), [("debian-handbook-zh", 127), ("wikispeedia", 4599)])
def test_a_real_site_gives_exactly_its_pages(rig, site, real_data, name, count):
    with tarfile.open(real_data / name / "site.tar.xz") as archive:
        files = {
            member.name.partition("/")[2]: archive.extractfile(member).read()
            for member in archive
            if member.isfile()
        }
    site.serve_files({path: body.replace(b":8765", b":%d" % site.port) for path, body in files.items()})
    summary = rig.crawl()
    assert (summary.pages, len(rig.held()), summary.failed) == (count, count, 0)
