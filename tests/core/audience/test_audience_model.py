from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from core.audience import makeup, ridge
from core.audience.evaluation import calibration_error, default_method, evaluate, splits
from core.audience.model import AudienceModel
from core.audience.panel import Histories
from core.audience.training import AudienceTrainer
from storage.db.codec import pack, unpack
from tests.support.panel import assembled, generate, hashed


def scores(attribute, **options):
    panel = assembled(generate(500, **options))
    return evaluate(panel, attribute, default_method(AudienceTrainer(panel, hashed)), 3, seeds=3)


@pytest.fixture(scope="module")
def model():
    panel = assembled(generate(400))
    return AudienceTrainer(panel, hashed).train(panel.labels, np.arange(400), np.random.default_rng(0))


def predict(model, *histories, bags=None):
    return model.predict(Histories.gather(dict.fromkeys(sites, 1) for sites in histories), bags or {}, 3)


@pytest.mark.parametrize("attribute", ["gender", "age"])
def test_a_planted_signal_is_found_with_honest_probabilities(attribute):
    found = scores(attribute, signal=0.35)
    assert found.auc > 0.85 and found.accuracy > found.majority + 0.2
    assert found.calibration_error < 0.08


@pytest.mark.parametrize("attribute", ["gender", "age"])
def test_shuffled_labels_score_at_chance(attribute):
    assert scores(attribute, shuffled=True).auc == pytest.approx(0.5, abs=0.06)


def test_nothing_about_the_other_test_users_changes_a_prediction():
    panel = assembled(generate(100))
    split, labels = next(splits(panel, "age")), panel.labels["age"]
    swapped = np.arange(100)
    swapped[split.test[1:]] = split.test[0]
    histories = replace(panel.histories, visits=panel.histories.visits[swapped])
    other = replace(panel, histories=histories, labels={"age": labels.take(swapped)})
    first, second = (default_method(AudienceTrainer(each, hashed))(split)[0][0] for each in (panel, other))
    assert first == pytest.approx(second, abs=1e-6)


def test_thin_evidence_is_unknown_and_more_of_it_is_surer(model):
    golf = [f"s{8 * n + 7}.example" for n in range(12)]
    nothing, strange, thin, some, much = predict(model, [], "abcdef", golf[:2], golf[:3], golf)
    assert nothing == strange == thin == {}
    assert 0.5 < some["gender"]["male"] < much["gender"]["male"]
    assert max(much["age"], key=much["age"].get) == "50+"


def test_text_carries_over_to_sites_that_the_panel_never_visited(model):
    bags = {f"new{n}": {"homework": 2, "makeup": 1, "dance": 1} for n in range(12)}
    [found] = predict(model, bags, bags=bags)
    assert found["gender"]["female"] > 0.55 and found["age"]["under-18"] > 0.25


def test_a_stored_model_predicts_the_same(model):
    history = [f"s{n}.example" for n in range(9)]
    assert predict(unpack(pack(model), AudienceModel), history) == predict(model, history) != [{}]


def test_the_iterative_ridge_agrees_with_the_closed_form_and_ignores_masked_users():
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(60, 5)).astype("f4"), random.normal(size=(60, 2)).astype("f4")
    [weights] = ridge.fit([features / 9], targets, np.arange(60) < 40, ridge.Recipe((1.0,), 2.0))
    centred = (features[:40] - features[:40].mean(axis=0)) / 9
    assert weights == pytest.approx(
        np.linalg.solve(centred.T @ centred + 2 * np.eye(5), centred.T @ targets[:40]), abs=0.03
    )


def test_calibration_error_is_the_gap_between_confidence_and_being_right():
    assert calibration_error(np.array([0, 0, 0, 1]), np.tile([0.95, 0.05], (4, 1))) == pytest.approx(0.2)


def test_the_makeup_is_corrected_for_a_weak_classifier_and_a_panel_unlike_the_visitors():
    random = np.random.default_rng(0)
    truth = random.random(4000) < 0.8
    signal = random.normal(truth - 0.5)
    chance = 1 / (1 + np.exp(-signal))  # calibrated, on an even panel
    groups = np.array([signal < 9, signal < 0], float)
    found = makeup.estimate(
        np.c_[1 - chance, chance], sparse.csr_array(groups), np.array([2000, 2000]), random
    )
    real = groups @ truth / groups.sum(axis=1)
    assert chance.mean() < 0.6
    assert found.share[:, 1] == pytest.approx(real, abs=0.05)
    assert (found.low[:, 1] < real).all() and (real < found.high[:, 1]).all()
    assert found.high[0, 1] - found.low[0, 1] < 0.2
