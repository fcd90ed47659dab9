import random
from contextlib import ExitStack

import pytest

from core.common.errors import UserError
from tests.support import until
from tests.support.daemon import Daemon
from tests.support.magazine import PATHS, article, campaign, magazine
from tests.support.panel import options
from tests.support.site import html

READERS = {
    "gardening": ("female", 62),
    "cycling": ("male", 27),
    "cooking": ("female", 41),
    "music": ("male", 15),
}


def survey(site):
    rng, panel, visits = random.Random(0), ["user,gender,age"], ["user,site,visits"]
    for number in range(200):
        subject = list(READERS)[number % 4]
        panel.append("member-{},{},{}".format(number, *READERS[subject]))
        paths = [*rng.sample(PATHS[subject], rng.randint(3, 6)), rng.choice(PATHS[rng.choice(list(PATHS))])]
        visits += (f"member-{number},{site.url}{path},{rng.randint(1, 5)}" for path in paths)
    return {"panel": "\n".join(panel), "visits": "\n".join(visits)}


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory, site):
    folder = tmp_path_factory.mktemp("audience")
    with Daemon(folder / "home", site.url) as daemon:
        daemon.learn()
        trained = daemon.json("audience", "train", *options(survey(site), folder))
        assert trained["users"] == 200 and trained["sites_with_text"] == trained["sites"]
        women = campaign(
            "women", target={"gender": "Female", "age": ["35-49", "50+"], "min_probability": 0.7}
        )
        daemon.apply(women, campaign("anyone", tier="house"))
        yield daemon


def read(daemon, visitor, subject, count=5):
    for path in PATHS[subject][:count]:
        daemon.decide(path, visitor=visitor)


def test_an_audience_campaign_reaches_the_right_visitors_and_no_others(surveyed):
    for visitor, subject, count in (("she", "gardening", 5), ("he", "cycling", 5), ("new", "gardening", 1)):
        read(surveyed, visitor, subject, count)
    until(lambda: surveyed.api.post("explain", url=surveyed.site, visitor="she")["ads"][0]["id"] == "women-0")
    surveyed.api.post("audience/train")
    shown = {visitor: surveyed.ad(visitor=visitor) for visitor in ("she", "he", "new")}
    assert [ad["campaign"] for ad in shown.values()] == ["women", "anyone", "anyone"]
    assert "gender and age" in shown["she"]["why"]
    assert surveyed.ad(visitor="she", consent=False)["campaign"] == "anyone"
    predicted = surveyed.json("audience", "predict", "he", "new")["predictions"]
    assert [each["likeliest"]["age"] for each in predicted] == ["18-34", "unknown"]
    surveyed.kill("M")
    assert surveyed.ad(visitor="she")["campaign"] == "women"


def test_a_likely_minor_gets_contextual_ads_only(surveyed):
    read(surveyed, "teen", "music")
    surveyed.api.post("audience/train")
    assert surveyed.decide(visitor="teen")["mode"] == "contextual"


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"target": {"age": "under-18"}}, "under-18s can't be targeted"),
        ({"target": {"exclude": {"age": ["18-34", "35-49", "50+"]}}}, "exclude.age"),
        ({"target": {"attributes": {"age_group": "teen"}}}, "singles out under-18s"),
        ({"target": {"age": "50+"}, "category": "housing"}, "housing campaigns can't"),
        (
            {"target": {"attributes": {"owner": "yes"}}, "category": "employment"},
            "employment campaigns can't",
        ),
        ({"target": {"gender": "male"}, "category": "credit"}, "credit campaigns can't use demographics"),
        ({"target": {"attributes": {"religion": "any"}}}, "can't be learned"),
    ],
)
def test_forbidden_audiences_are_refused(surveyed, terms, cause):
    with pytest.raises(UserError, match=cause):
        surveyed.apply(campaign("wrong", **terms))


def test_answers_and_predictions_are_exported_and_forgotten(surveyed):
    read(surveyed, "member-0", "gardening")
    surveyed.api.post("audience/train")
    held = surveyed.api.post("visitor/export", visitor="member-0")
    assert (held["panel"]["years"], held["demographics"]["likeliest"]["gender"]) == (62, "female")
    assert b"member-" not in surveyed.stored_bytes()
    surveyed.api.post("visitor/forget", visitor="member-0")
    held = surveyed.api.post("visitor/export", visitor="member-0")
    assert held["panel"] is held["demographics"] is None
    assert surveyed.ad(visitor="member-0")["campaign"] == "anyone"


def test_the_report_tells_the_sections_apart_and_hides_small_groups(surveyed):
    for number in range(44):
        read(surveyed, f"reader-{number}", ("cooking", "cycling")[number % 2], 4)
    read(surveyed, "one of a kind", "gardening")
    surveyed.api.post("audience/train")
    for number in range(0, 44, 2):
        surveyed.show(visitor=f"reader-{number}")
    report = surveyed.json("audience", "report")
    women = {g["name"].rpartition("/")[2]: g["shares"]["gender"]["female"] for g in report["groups"]}
    assert women["cycling"]["high"] < 0.3 < 0.7 < min(women["cooking"]["low"], women["women"]["low"])
    assert "gardening" not in women and report["hidden"] > 0
    assert {group["by"] for group in report["groups"]} == {"all", "site", "section", "topic", "campaign"}


def test_a_panels_visits_to_sensitive_sites_are_not_stored(tmp_path):
    settings = '[privacy]\nsensitive_urls = ["named.example*"]'
    with ExitStack() as stack:
        site = stack.enter_context(magazine())
        site["/n9"] = article("Diabetes", "Insulin, diabetes and cancer.")
        site["/"] = html("Contents", *site.routes)
        daemon = stack.enter_context(Daemon(tmp_path / "home", site.url, settings))
        daemon.learn()
        private = f"{site.url}/n9", "named.example", "forum.example/diabetes", "described.example"
        files = survey(site) | {"sites": "site,text\ndescribed.example,Living with asthma cancer or diabetes"}
        files["visits"] += "".join(f"\nmember-0,{each},3" for each in (*private, "harmless.example"))
        trained = daemon.json("audience", "train", *options(files, tmp_path))
        assert "Visits to 4 sites on sensitive subjects were left out." in trained["notes"]
        held = str(daemon.api.post("visitor/export", visitor="member-0"))
        assert "harmless.example" in held
        assert not [each for each in private if each.removeprefix("http://") in held]
