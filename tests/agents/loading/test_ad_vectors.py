import json

import numpy as np
import pytest

from agents.loading.snapshots import SnapshotLoader
from agents.rule_manager.agent import RuleManager
from agents.runtime.calls import ApplyRules, Authored
from agents.topic_miner import TopicMiner
from core.common.settings import Settings
from core.content.ads import AdReader
from storage.db.blobs import blobs
from tests.agents.test_topic_miner import arrive
from tests.support import unstarted
from tests.support.articles import site
from tests.support.magazine import campaign


def test_ads_are_read_once_for_everyone_and_afterwards_only_as_they_change(database, monkeypatch):
    pages = site(4)
    urls, manager = list(pages), unstarted(RuleManager, database)

    def sell(*titles):
        ads = [{"id": title, "title": title, "url": url} for title, url in zip(titles, urls, strict=False)]
        rules = json.dumps({"campaigns": [campaign("shop") | {"ads": ads}]}).encode()
        manager.answer(Authored(author="test", change=ApplyRules(name="rules.json", data=rules)))

    def newly_read(loader):
        read.clear()
        loader.refresh()
        return list(read)

    arrive(database, pages)
    sell("first", "second")
    unstarted(TopicMiner, database).catch_up()
    read, original = [], AdReader.read
    monkeypatch.setattr(
        AdReader, "read", lambda self, ads: read.extend(ad.title for ad in ads) or original(self, ads)
    )
    loader = SnapshotLoader(database, Settings())
    assert newly_read(loader) == []
    sell("first", "second", "third")
    assert newly_read(loader) == ["third"]
    arrive(database, {urls[1]: pages[urls[-1]]})
    assert newly_read(loader) == ["second"]
    assert newly_read(SnapshotLoader(database, Settings())) == ["second", "third"]
    assert len(newly_read(SnapshotLoader(database, Settings(page_parameters=("id",))))) == 3

    miner = unstarted(TopicMiner, database)
    read.clear()
    miner.work()
    assert read == ["second", "third"]
    assert newly_read(later := SnapshotLoader(database, Settings())) == []
    arrive(database, {urls[0]: pages[urls[-2]]})
    assert newly_read(later) == newly_read(loader) == ["first"]

    with database.write() as connection:
        connection.execute(blobs.delete().where(blobs.c.name == "ad-readings"))
    alone = SnapshotLoader(database, Settings())
    assert len(newly_read(alone)) == 3
    subjects, expected = (each.latest.snapshot.models.ads.subjects for each in (loader, alone))
    assert np.any(expected) and subjects == pytest.approx(expected, abs=1e-4)
