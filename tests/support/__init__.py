"""What tests share."""

import json
import time
from pathlib import Path

from agents.runtime.agent import Context
from core.common.settings import Settings

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = FIXTURES / "cases"
WORKED = json.loads((FIXTURES / "worked_example.json").read_text())["smart_targeting"]
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def unstarted(kind, database, settings=None, announced=None):
    """An agent on a real database, with no thread or broker: the test calls `work` or `catch_up` itself."""
    announced = [] if announced is None else announced
    agent = kind(Context(settings or Settings(), database, lambda subject, _: announced.append(subject)))
    agent.prepare()
    return agent


def until(condition, timeout=30, interval=0.05):
    """Wait for `condition()` to give something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not true within {timeout} s"
        time.sleep(interval)
    return result
