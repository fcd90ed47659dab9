"""What mining took is given back."""

import sys

import psutil
import pytest

from tests.support import until
from tests.support.daemon import Daemon
from tests.system.test_operations import launcher


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process's heap")
def test_a_miner_makes_way_for_a_fresh_process_and_that_is_no_restart(tmp_path, site):
    program = launcher("from agents.runtime import memory", "memory.QUIET_S = 0.5")
    with Daemon(tmp_path, site.url, program=program) as daemon:
        first = daemon.processes()["W3"]["pid"]
        daemon.api.post("crawl")
        daemon.api.post("mine")
        until(lambda: daemon.processes()["W3"]["pid"] != first)
        fresh = daemon.processes()["W3"]
        assert (fresh["state"], fresh["restarts"]) == ("running", 0)
        daemon.api.post("mine")
        assert not any("sklearn" in each.path for each in psutil.Process(fresh["pid"]).memory_maps())
        assert daemon.api.get("inspect", agent="W3")["topics"] > 0
