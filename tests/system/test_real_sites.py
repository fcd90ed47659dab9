"""Real sites and logs through the real daemon, with default settings."""

import csv
import random
from collections import defaultdict
from itertools import chain
from urllib.parse import unquote, urlsplit

from sklearn.metrics import normalized_mutual_info_score

from tests.support.daemon import Daemon
from tests.support.site import served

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


def path_of(url):
    return unquote(urlsplit(url).path)


def test_ten_subjects_of_wikispeedia_are_crawled_mined_and_targeted(real_data, tmp_path):
    """`benchmarks.topics` mines the whole site, and the tests of Agents C and D2 read its whole log."""
    folder = real_data / "wikispeedia"
    pages = defaultdict(list)
    with (folder / "labels.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            categories = set(row["all_categories"].replace(";", ".").split(".")) & SUBJECTS.keys()
            if len(categories) == 1:
                pages[categories.pop()].append(row["path"])
    pages = {
        subject: random.Random(0).sample(pages[subject], min(30, len(pages[subject]))) for subject in SUBJECTS
    }
    labels = {unquote(path): subject for subject in pages for path in pages[subject]}
    only = {*chain(*pages.values()), *(f"/wiki/{page}.html" for page in SUBJECTS.values())}
    with served(folder, only) as site, Daemon(tmp_path, site.url) as daemon:
        assert daemon.learn()["pages"] == len(only) + 1  # and the index
        scored = [
            (label, topic["id"])
            for topic in daemon.json("topics")["topics"]
            for url in topic["pages"]
            if (label := labels.get(path_of(url)))
        ]
        assert len(scored) == len(labels)
        assert normalized_mutual_info_score(*zip(*scored, strict=True)) >= 0.8

        ads = {
            s: {"id": "ad", "title": page, "url": f"{site.url}/wiki/{page}.html"}
            for s, page in SUBJECTS.items()
        }
        daemon.apply(*({"id": subject, "advertiser": "A", "ads": [ad]} for subject, ad in ads.items()))
        sample = [(subject, path) for subject in SUBJECTS for path in pages[subject][:20]]
        assert sum(daemon.ad(path)["campaign"] == subject for subject, path in sample) >= 0.8 * len(sample)


def test_the_chinese_handbook_has_127_pages_and_chinese_keywords(real_data, tmp_path):
    with served(real_data / "debian-handbook-zh") as site, Daemon(tmp_path, site.url) as daemon:
        assert daemon.learn()["pages"] == 127
        keywords = {word for topic in daemon.json("topics")["topics"] for word in topic["keywords"]}
        assert len([word for word in keywords if len(word) > 1 and "一" <= word[0] <= "鿿"]) >= 20
