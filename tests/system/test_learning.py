import json

from tests.support.daemon import Daemon, command, request
from tests.support.magazine import PATHS, subject_campaigns


def test_clicks_move_the_ranking_and_outlast_a_restart(tmp_path, site):
    def ranking(subject):
        return daemon.api.post("explain", url=site.url + PATHS[subject][0])["ads"]

    with Daemon(tmp_path, site.url) as daemon:
        daemon.apply(*subject_campaigns(), targeting={"policy": "rotation"})
        daemon.learn()
        for n in range(360):  # readers of music want pans, and readers of cycling want bicycles
            subject, wanted = (("music", "cooking"), ("cycling", "cycling"))[n % 2]
            ad = daemon.show(PATHS[subject][n // 2 % 6])
            if ad["campaign"] == wanted:
                assert request(ad["click_url"]).outcome == "counted"
        daemon.apply(*subject_campaigns())
        assert ranking("music")[0]["campaign"] == "music"
        daemon.api.post("mine")
        daemon.kill("M")
        assert [ranking(subject)[0]["campaign"] for subject in ("music", "cycling")] == ["cooking", "cycling"]
        assert ranking("music")[0]["signals"]["ad_by_subject"] > 0.5
        assert daemon.json("inspect", "D1")["held_out"]["accepted"]
        assert "ad_by_subject" in daemon.run("explain", "--url", site.url + PATHS["music"][0]).stdout

        answer = daemon.json("simulate", "--daily", 50, "--charts", tmp_path / "lift.html")
        assert answer["setting"]["site"] == site.url
        assert [result["policy"] for result in answer["policies"]][-2:] == ["learned", "oracle"]


def test_simulate_needs_no_daemon_and_claims_no_lift_from_noise(tmp_path):
    result = command("simulate", "--world", "noise", "--daily", 50, "--json", cwd=tmp_path)
    answer = json.loads(result.stdout)
    assert answer["simulated"]
    assert answer["verdict"].startswith("No lift")
    book = answer["bookings"]
    assert all(each["delivered"] == sum(each["by_day"]) <= each["goal"] for each in book["campaigns"])
    assert book["least_delivered"] > 0.97
    assert "1.00 times the simulated clicks" in book["verdict"]
    assert [path.name for path in tmp_path.iterdir()] == ["simulation.html"]
    assert "simulated" in (tmp_path / "simulation.html").read_text()
