import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.billing.tokens import ClickId, Signer, TrackingToken
from core.reporting import reach

CLICK = ClickId(serial=2**62, terms_id=7, at=1.8e9)
SIGNER = Signer({1: b"one"})
[TOKEN] = SIGNER.sign(CLICK, "conversion")


@given(st.integers(0, len(TOKEN) - 1), st.characters())
def test_changing_any_character_spoils_a_token(place, character):
    changed = TOKEN[:place] + character + TOKEN[place + 1 :]
    assert SIGNER.verify(changed, "conversion", ClickId) == (CLICK if changed == TOKEN else None)


def test_a_token_from_before_countries_and_devices_still_verifies():
    fields = [1, 1.8e9, 7, 2, None, "example.org", "side", None, None, False, b"", None, None]
    [signed] = SIGNER.sign(fields, "click")
    assert SIGNER.verify(signed, "click", TrackingToken) == TrackingToken(*fields, country="", device="")


def test_a_token_serves_one_purpose_and_outlives_a_change_of_key():
    assert SIGNER.verify(TOKEN, "click", ClickId) is None
    assert Signer({1: b"other"}).verify(TOKEN, "conversion", ClickId) is None
    assert Signer({1: b"one", 2: b"two"}).verify(TOKEN, "conversion", ClickId) == CLICK


@pytest.mark.parametrize("people", [0, 1, 300, 12_000, 200_000])
def test_reach_is_estimated_within_five_percent_however_sketches_overlap(people):
    visitors = np.random.default_rng(1).integers(2**63, size=people)
    thirds = reach.sketches(visitors, np.arange(people) % 3, 3)
    overlapping = reach.merged([thirds[0]]) + thirds[1], thirds[1] + thirds[2]
    assert reach.estimate(overlapping) == pytest.approx(people, rel=0.05)
