from tests.support.daemon import request
from tests.support.magazine import priced
from tests.support.user_agents import BOTS, READERS


def test_agents_monitors_and_scripts_are_not_billed_and_readers_are(daemon):
    daemon.apply(priced("audience", "cpi", 1))

    def outcome(user_agent):
        headers = {"User-Agent": user_agent}
        return request(daemon.ad(headers=headers)["impression_url"], headers=headers).outcome

    assert {name: outcome(name) for name in BOTS} == dict.fromkeys(BOTS, "bot")
    assert {name: outcome(name) for name in READERS} == dict.fromkeys(READERS, "counted")
    assert daemon.totals("audience")["spend"] == len(READERS)
