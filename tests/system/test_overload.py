import http.client
import json
import os
import signal
from collections import Counter
from contextlib import ExitStack, closing

from agents.monitor.http.api import MAX_DECIDING
from tests.support import BROWSER
from tests.support.daemon import request
from tests.support.magazine import campaign


def test_a_flood_is_shed_with_503_and_service_goes_on(daemon):
    daemon.apply(campaign("flooded"))
    monitor, body = daemon.processes()["M"]["pid"], {"url": f"{daemon.site}/", "slots": [{"id": "side"}]}
    with ExitStack() as stack:
        connections = [
            stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", daemon.ports[0], timeout=30)))
            for _ in range(MAX_DECIDING + 200)
        ]
        for connection in connections:
            connection.request("GET", "/healthz")
            connection.getresponse().read()
        os.kill(monitor, signal.SIGSTOP)  # so that all the requests are waiting at once
        try:
            for connection in connections:
                connection.request("POST", "/v1/decide", json.dumps(body).encode(), {"User-Agent": BROWSER})
        finally:
            os.kill(monitor, signal.SIGCONT)
        statuses = Counter(connection.getresponse().status for connection in connections)
    assert statuses.keys() == {200, 503}
    assert statuses[200] >= MAX_DECIDING
    assert daemon.show()
    assert daemon.totals("flooded")["impressions"] == 1


def test_unknown_paths_and_methods_are_answered_in_json(daemon):
    for path in ("/", "/v1/impression", "/v1/impression/a/b", "/v1/decide/", "/v1/frame/a/b/c"):
        assert request(daemon.url + path).status == 404
    response = request(f"{daemon.url}/v1/decide")
    assert (response.status, response.headers["Allow"]) == (405, "POST, OPTIONS")
    assert response.json["error"]
    assert request(f"{daemon.url}/healthz", method="HEAD").status == 200
