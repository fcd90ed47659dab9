from hypothesis import given, settings
from hypothesis import strategies as st

from core.common.clock import PROBATION_S, STEP_S, TrustedTime

START, HOUR, YEAR = 1.8e9, 3600, 365 * 86_400


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(2 * STEP_S, YEAR), st.sampled_from([-1, 1]), st.integers(1, 23))))
def test_a_clock_that_is_wrong_for_less_than_a_day_at_a_time_is_never_believed(errors):
    trusted, now = TrustedTime(START), START
    for error, sign, hours in errors:
        for offset in [sign * error] * hours + [0]:
            now += HOUR
            trusted = trusted.after(HOUR, now + offset)
            assert trusted.at == now


def test_a_step_that_lasts_is_believed():
    trusted = TrustedTime(START).after(0, START + YEAR)
    assert trusted.after(PROBATION_S - 1, START + YEAR + PROBATION_S - 1).at == START + PROBATION_S - 1
    assert trusted.after(PROBATION_S, START + YEAR + PROBATION_S).at == START + YEAR + PROBATION_S


def test_a_wrong_clock_is_not_believed_along_with_a_long_stop():
    restarted = TrustedTime(START).after(0, START + 10 * HOUR)
    right = START + 10 * HOUR + PROBATION_S
    assert restarted.after(PROBATION_S, right + YEAR).at == right
