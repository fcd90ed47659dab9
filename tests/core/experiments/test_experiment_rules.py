from datetime import date

import pytest
from msgspec import json, to_builtins
from scipy import stats

from core.campaigns import changes
from core.campaigns.rules import Rules
from core.campaigns.rules_file import read_rules
from core.common.errors import UserError
from core.experiments.results import ArmSums, results
from core.experiments.units import Moments, Outcome
from tests.support.daemon import command
from tests.support.site import Answer, FakeSite


def experiment(arms):
    return read_rules("rules.yaml", f"experiment: {{arms: [{arms}]}}".encode()).experiment


@pytest.mark.parametrize(
    ("arms", "cause"),
    [
        ("{id: a}", "only the control"),
        ("{id: a}, {id: a}", "used 2 times"),
        ("{id: a, share: 0.5}, {id: b, share: 0.2}", "add up to 0.7"),
        ("{id: a, share: 1}, {id: b}", "leave nothing"),
        ("{id: a, share: 50}, {id: b}", "too large"),
        ("{id: a}, {id: b, topic_weight: 2}", "needs `policy: paper`"),
        (", ".join(f"{{id: a{n}}}" for n in range(11)), "too many"),
    ],
)
def test_a_wrong_experiment_is_refused_with_its_cause(arms, cause):
    with pytest.raises(UserError, match=cause):
        experiment(arms)


def test_arms_without_a_share_divide_what_is_left():
    assert experiment("{id: a, share: 0.8}, {id: b}, {id: c}").shares == pytest.approx([0.8, 0.1, 0.1])


def test_a_file_without_an_experiment_leaves_it_running():
    old = Rules(experiment=experiment("{id: a}, {id: b}"), experiment_run=3)
    new = changes.merged(old, read_rules("rules.yaml", b"campaigns: []"), prune=True)
    assert changes.following(old, new, 4) == old


def sums(clicks_by_day, units=1000):
    days = {
        date(2027, 1, 1 + n): Outcome(1000, clicks, 0, clicks * 10**5)
        for n, clicks in enumerate(clicks_by_day)
    }
    clicks = sum(clicks_by_day)
    changed = [(None, Outcome(3, 1, 0, 10**5))] * clicks + [(None, Outcome(3))] * (units - clicks)
    return ArmSums(days, Moments().revised(changed))


def test_the_report_gives_the_winner_the_days_and_their_anova():
    a, b = [10, 14, 12], [50, 44, 47]
    report = to_builtins(results(experiment("{id: a}, {id: b}"), [sums(a), sums(b)]))
    assert (report["winner"], len(report["daily"]), report["arms"][1]["ecpm"]) == ("b", 6, 4.7)
    assert report["anova"]["ctr"]["f"] == pytest.approx(stats.f_oneway(a, b).statistic)
    run = {"run": 1, "id": "trial", "started_at": 1e9, "ended_at": None}
    answer = report | {"experiment": run, "runs": [run], "currency": "EUR", "timezone": "UTC"}
    with FakeSite() as admin:
        admin.otherwise = Answer(json.encode(answer), headers={"Content-Type": "application/json"})
        printed = command("experiment", "--server", admin.url, "--token", "any").stdout
    assert "b beats a on CTR by 291.7%" in printed
    assert f"F = {stats.f_oneway(a, b).statistic:.3f}" in printed


def test_no_winner_is_named_when_the_split_is_off():
    report = to_builtins(results(experiment("{id: a}, {id: b}"), [sums([30]), sums([150], units=600)]))
    assert (report["sample_ratio_mismatch"], report["winner"]) == (True, None)
    assert "a has 62.5% for 50.0%" in report["summary"]
