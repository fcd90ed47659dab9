"""A site that is out of order costs no topic and no exclusion, and one that has changed is believed."""

from tests.support import until
from tests.support.daemon import Daemon
from tests.support.magazine import campaign
from tests.support.site import Answer, FakeSite, html, redirect

ROADS = ["bridge", "harbour", "valley", "tunnel", "market", "station", "forest", "island", "castle", "meadow"]
MAINTENANCE = html("Down for maintenance. We will be back soon")


def publish(site, story):
    site.routes = {f"/{road}": html(story.format(road.upper()[::-1])) for road in ROADS}
    site["/"] = html("Front page", *site.routes)


def test_exclusions_hold_through_an_outage_and_a_redesign_gets_through(tmp_path):
    def warnings():
        return [each["text"] for each in daemon.api.get("attention")["concerns"] if "at once" in each["text"]]

    def served():
        return sum(daemon.ad(f"/{road}") is not None for road in ROADS)

    with FakeSite() as site:
        publish(site, "Two hurt in a crash near {}")
        with Daemon(tmp_path, site.url) as daemon:
            daemon.apply(campaign("careful", target={"exclude": {"keywords": ["crash"]}}))
            daemon.learn()
            topics, working = daemon.api.get("topics"), site.routes
            for routes, otherwise in [
                ({}, MAINTENANCE),
                ({"/maintenance": MAINTENANCE}, redirect("/maintenance", 302)),
                ({}, Answer(status=404)),
                (working | {"/robots.txt": "User-agent: *\nDisallow: /"}, Answer(status=404)),
            ]:
                site.routes, site.otherwise = routes, otherwise
                answer = daemon.api.post("crawl")
                daemon.api.post("mine")
                assert (answer["pages"], served(), daemon.api.get("topics")) == (11, 0, topics)
                assert "11 of 11 pages" in answer["warnings"][0]
                assert warnings() == answer["warnings"][:1]
                site.routes, site.otherwise = working, Answer(status=404)
                if otherwise != MAINTENANCE:
                    daemon.api.post("crawl")
                until(lambda: not warnings())  # with no `crawl`, it looks again by itself

            publish(site, "Roses bloom in the gardens of {}")
            daemon.api.post("crawl")
            daemon.api.post("mine")
            assert (served(), warnings()) == (10, [])
