import json
from functools import partial

import pytest
from click.testing import CliRunner

from console.cli.main import smarttarget
from core.audience import studies
from tests.support.panel import generate, options


@pytest.fixture
def evaluate(tmp_path):
    def run(files, *words):
        given = [
            "--home",
            str(tmp_path / "none"),
            *options(files, tmp_path),
            "--seeds",
            "1",
            *map(str, words),
        ]
        return CliRunner().invoke(smarttarget, ["audience", "evaluate", *given], catch_exceptions=False)

    return run


@pytest.mark.parametrize("method", ["default", "paper"])
def test_evaluate_needs_no_daemon_and_beats_the_majority(evaluate, tmp_path, method):
    answer = json.loads(evaluate(generate(), "--method", method, "--json").stdout)
    for scores in (answer["gender"], answer["age"]):
        assert scores["accuracy"] > scores["majority"] + 0.2 and scores["auc"] > 0.8
    assert list(answer["age"]["classes"]) == ["under-18", "18-34", "35-49", "50+"]
    assert not (tmp_path / "none").exists()


def test_filters_that_leave_nobody_are_named(evaluate):
    result = evaluate(generate(), "--least-history", 100)
    assert result.exit_code == 1 and "300 users under least history" in result.stderr


def test_compare_prints_and_draws_every_study(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(studies, "SCHEMES", ("ad", "bu"))
    monkeypatch.setattr(studies, "splits", partial(studies.splits, seeds=1))
    files = generate(100, sites=32, signal=0.7)
    files["panel"] = "\n".join(line.rpartition(",")[0] for line in files["panel"].splitlines())
    texts = [line.split(",") for line in files["sites"].splitlines()[1:]]
    rows = (f"{site},welcome,{text},{text} menu,{text.split()[0]}" for site, text in texts)
    files["sites"] = "\n".join(["site,title,headings,visible,category", *rows])
    answer = json.loads(evaluate(files, "--compare", "--charts", tmp_path / "charts.html", "--json").stdout)
    found = {result["variant"]: result["scores"]["gender"] for result in answer["studies"]}
    assert found["title + headings"]["rmse"] < found["title"]["rmse"]
    for variant in ("bu", "simple", "neural network", "LSI", "categories", "regress, then aggregate"):
        assert found[variant]["auc"] > 0.7
    assert (tmp_path / "charts.html").read_text().count("<circle") == len(answer["studies"])
