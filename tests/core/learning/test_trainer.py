import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from core.common.events import AdEvent, Kind
from core.learning import trainer as training
from core.learning.examples import Examples, placed
from core.learning.fitting import predict
from core.learning.model import FEATURES, click_rates
from core.learning.trainer import Settled, Trainer
from core.usage.patterns import Patterns
from tests.support.stage import click_on, impression, traffic


def feed(trainer, events, now=1000):
    trainer.add(list(enumerate(events, trainer.read_through + 1)), now)


def trained(*batches):
    trainer = Trainer(Settled())
    for batch in batches:
        feed(trainer, batch)
        assert trainer.train(1000, math.inf)
    return trainer


def rate(trainer, ad, **fields):
    return click_rates(predict(trainer.model, Examples.of([(1, impression(1, ad, **fields))], 0))).item()


@pytest.mark.parametrize("rates", [{1: 0.005, 2: 0.02}, {1: 0.1, 2: 0.3}])
def test_predictions_match_the_clicks_though_unclicked_impressions_are_sampled(rates):
    events = traffic(rates, 20_000)
    trainer = trained(events)
    for ad in rates:
        clicks = sum(event.kind is Kind.CLICK and event.ad == ad for event in events)
        assert rate(trainer, ad) * 10_000 == pytest.approx(clicks, rel=0.1)


def test_a_feature_that_misleads_loses_its_weight():
    trainer = trained(traffic({1: 0.02}, 3000, page_words=1) + traffic({1: 0.1}, 3000, first=5000))
    assert trainer.model.weights[list(FEATURES).index("page_words")] < -1


@pytest.mark.parametrize("worse", [{"placement": "footer"}, {"position": 3}])
def test_a_slot_that_is_seldom_clicked_is_predicted_so(worse):
    trainer = trained(traffic({1: 0.02}, 3000, **worse) + traffic({1: 0.1}, 3000, first=5000))
    assert rate(trainer, 1, **worse) < rate(trainer, 1) / 3


def test_an_impression_waits_for_its_click():
    trainer, shown = Trainer(Settled()), impression(1, 1, at=900)
    feed(trainer, [shown])
    assert not trainer.train(1000, ripe_before=880)
    assert trainer.train(1000, ripe_before=math.inf)
    unclicked = rate(trainer, 1)
    assert not trainer.train(1000, math.inf)
    feed(trainer, [click_on(shown)])
    assert trainer.train(1000, math.inf)
    assert rate(trainer, 1) > unclicked


def test_what_leaves_the_window_is_still_known(monkeypatch):
    monkeypatch.setattr(training, "WINDOW", 500)
    trainer = trained(traffic({1: 0.2, 2: 0.02}, 4000), traffic({3: 0.1}, 1000, first=5000))
    assert set(trainer.window().ads) == {3}
    assert len(trainer.window()) == 500
    assert rate(trainer, 1) == pytest.approx(0.2, rel=0.15)
    assert rate(trainer, 2) < 0.04


def test_a_model_that_is_worse_on_the_newest_impressions_is_withheld():
    usual = {1: 0.2, 2: 0.02}
    trainer = trained(traffic(usual, 1000))
    serving = trainer.model
    feed(trainer, traffic({1: 0.0, 2: 0.9}, 1500, first=2000) + traffic(usual, 500, first=4000))
    assert trainer.train(1000, math.inf)
    assert not trainer.check.accepted
    assert trainer.model is serving


def test_a_forgotten_visitors_impression_teaches_nothing():
    trainer = Trainer(Settled())
    feed(trainer, [replace(impression(1, 1), evidence=b""), click_on(impression(1, 1))])
    assert not trainer.train(1000, math.inf)


@given(st.integers(0, 5), st.integers(0, 5))
def test_an_imported_click_is_credited_to_one_of_its_visits_impressions(shown, clicked):
    event = AdEvent(kind=Kind.IMPRESSION, at=0, ad=1, page=7, visitor=3, imported=True)
    trainer = Trainer(Settled())
    feed(
        trainer, placed([event] * shown, None, Patterns.empty()) + [replace(event, kind=Kind.CLICK)] * clicked
    )
    assert np.count_nonzero(trainer.window().clicked) == min(shown, clicked)


def test_a_model_that_predicts_too_many_clicks_for_what_it_serves_is_scaled_down():
    first = traffic({1: 0.2}, 4000)
    assert trained(
        first, traffic({1: 0.2}, 1500, first=5000, predicted=0.2)
    ).model.calibration.shift == pytest.approx(0, abs=0.1)
    assert trained(first, traffic({1: 0.1}, 1500, first=5000, predicted=0.2)).model.calibration.shift < -0.3


def test_the_errors_of_a_model_that_knew_little_do_not_scale_the_next():
    trainer = trained(traffic({1: 0.3}, 200), traffic({1: 0.05}, 4000, first=5000))
    assert trainer.model.calibration.shift == 0
