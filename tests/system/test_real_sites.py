"""Real sites and logs through the real daemon, with default settings."""

import csv
import random
import tarfile
from collections import defaultdict
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import pytest
from sklearn.metrics import normalized_mutual_info_score

from tests.support.daemon import Daemon
from tests.support.site import FakeSite

SUBJECTS = {
    "Birds": "Bird",
    "Dinosaurs": "Dinosaur",
    "Chemical_elements": "Chemical_element",
    "Space_Astronomy": "Astronomy",
    "Music": "Music",
    "Mathematics": "Mathematics",
    "Railway_transport": "Rail_transport",
    "Storms": "Tropical_cyclone",
    "Computer_and_Video_games": "Computer_and_video_games",
    "Mammals": "Mammal",
}


@contextmanager
def served(folder):
    with tarfile.open(folder / "site.tar.xz") as archive, FakeSite() as site:
        files = {m.name.removeprefix("site/"): archive.extractfile(m).read() for m in archive if m.isfile()}
        for name in {"robots.txt", "sitemap.xml"} & files.keys():
            files[name] = files[name].replace(b"http://127.0.0.1:8765", site.url.encode())
        site.serve_files(files)
        yield site


def path_of(url):
    return unquote(urlsplit(url).path)


@pytest.mark.timeout(600)
def test_wikispeedia_is_crawled_mined_and_targeted(real_data, tmp_path):
    folder = real_data / "wikispeedia"
    with (folder / "labels.tsv").open(encoding="utf-8") as file:
        labels = {unquote(row["path"]): row for row in csv.DictReader(file, delimiter="\t")}
    with served(folder) as site, Daemon(tmp_path, site.url) as daemon:
        imported = daemon.json("import", folder / "access.log.gz")
        assert (imported["records"], imported["page_views"], imported["rejected"]) == (116_388, 116_305, 0)
        assert daemon.json("crawl")["pages"] == 4599
        daemon.json("mine")
        assert daemon.json("inspect", "P2")["sessions"] == 15_726
        assert max(pattern["share"] for pattern in daemon.json("patterns")["patterns"]) < 0.25

        topics = daemon.json("topics")["topics"]
        assert max(len(topic["pages"]) for topic in topics) < 0.25 * 4599
        scored = [
            (label, topic["id"])
            for topic in topics
            for url in topic["pages"]
            if (label := labels.get(path_of(url), {}).get("single_top_label"))
        ]
        assert len(scored) > 4000
        assert normalized_mutual_info_score(*zip(*scored, strict=True)) >= 0.45

        pages = defaultdict(list)
        for row in labels.values():
            categories = set(row["all_categories"].replace(";", ".").split(".")) & SUBJECTS.keys()
            if len(categories) == 1:
                pages[categories.pop()].append(row["path"])
        ads = {
            s: {"id": "ad", "title": page, "url": f"{site.url}/wiki/{page}.html"}
            for s, page in SUBJECTS.items()
        }
        daemon.apply(*({"id": subject, "advertiser": "A", "ads": [ad]} for subject, ad in ads.items()))
        sample = [
            (subject, path) for subject in SUBJECTS for path in random.Random(0).sample(pages[subject], 20)
        ]
        assert sum(daemon.ad(path)["campaign"] == subject for subject, path in sample) >= 0.8 * len(sample)


def test_the_chinese_handbook_has_127_pages_and_chinese_keywords(real_data, tmp_path):
    with served(real_data / "debian-handbook-zh") as site, Daemon(tmp_path, site.url) as daemon:
        assert daemon.learn()["pages"] == 127
        keywords = {word for topic in daemon.json("topics")["topics"] for word in topic["keywords"]}
        assert len([word for word in keywords if len(word) > 1 and "一" <= word[0] <= "鿿"]) >= 20
