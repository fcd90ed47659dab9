import numpy as np
import pytest

from core.common.errors import UserError
from core.common.settings import Settings
from core.content.document import Document
from core.simulation.casting import hidden_subjects
from core.simulation.flight import Flight, Scenario
from core.simulation.server import by_oracle, patterns_of
from core.simulation.study import lift
from core.simulation.world import BEHAVIOURS
from tests.support.stage import simulated, stage


def test_learned_finds_clicks_that_the_ads_words_say_nothing_of():
    world, server = simulated("pattern", 5000)
    taught, judged = world.views[:4500], world.views[4500:]
    contextual = server.serve(judged, "contextual", learning=False).expected.mean()
    server.serve(taught, "learned")
    learned = server.serve(judged, "learned", learning=False).expected.mean()
    assert 2 * contextual < learned <= by_oracle(world, judged).expected.mean()


def test_a_good_ad_that_comes_late_wins_its_subject():
    world, server = simulated("page", 3500)
    world.appeal[0] = 4
    assert 0 not in server.serve(world.views[:1000], "learned", withheld=[0]).ads
    shown = server.serve(world.views[1000:], "learned").ads[-500:]
    assert np.sum(shown == 0) > 0.7 * np.sum(by_oracle(world, world.views[-500:]).ads == 0)


def test_a_flight_counts_its_bookings_apart_from_a_dearer_rival_and_finds_their_lift():
    scenario, settings = Scenario(bookings=3, sold=0.4, daily=300, rival_cpm=20), Settings()
    booked = stage().with_ads(scenario.ads)
    flight = Flight(booked, BEHAVIOURS["page"], patterns_of(booked, settings), settings, scenario, 0)
    outcome = flight.run()
    result = flight.result(outcome)
    *of_bookings, of_rival = np.bincount(outcome.ads)
    assert [each.delivered for each in result.campaigns] == of_bookings
    assert len({each.goal for each in result.campaigns}) == len({each.cpm for each in result.campaigns}) == 3
    assert of_rival > 0.5 * len(flight.views)
    assert 0.99 <= result.least_delivered <= 1
    assert result.lift > 2


def test_the_interval_covers_no_lift_even_when_a_visitors_clicks_come_together():
    rng, visitors, covered = np.random.default_rng(0), np.arange(400).repeat(10), 0
    for _ in range(200):
        clicked = rng.random(4000) < rng.beta(0.3, 3, 400)[visitors]
        found = lift(visitors, clicked, visitors % 2 == 0, clicked, visitors % 2 == 1)
        covered += found.low < 1 < found.high
    assert 180 <= covered < 200


def test_subjects_come_from_folders_then_from_visits_then_from_words():
    documents = [Document(body_terms={f"word{row // 4}": 1}) for row in range(40)]
    flat, paths = (
        [f"/wiki/{row}" for row in range(40)],
        [[n % 10, n % 10 + 10, n % 10 + 20] for n in range(300)],
    )
    in_folders = [f"https://example.org/en/2027/part{row % 5}/{row}" for row in range(40)]
    assert hidden_subjects(in_folders, documents, paths)[1][0] == list(range(0, 40, 5))
    assert sorted(hidden_subjects(flat, documents, paths)[1][0]) == [0, 10, 20]
    assert hidden_subjects(flat, documents, [])[1][0] == [0, 1, 2, 3]
    with pytest.raises(UserError, match="--demo"):
        hidden_subjects(flat[:3], documents[:3], [])
