import numpy as np
import pytest
from scipy import stats

from core.experiments.anova import Group, anova
from tests.support import WORKED


@pytest.mark.parametrize("measure", ["CTR", "CPC", "CPA"])
def test_the_papers_tables_follow_from_its_means_and_deviations(measure):
    printed, expected = (WORKED["tables_2_and_3"][measure][part] for part in ("printed", "recomputed"))
    manual, targeted = Group(**printed["manual"]), Group(**printed["targeted"])
    table = anova([manual, targeted])
    assert (table.df_between, table.df_within) == (1, 22)
    assert (table.ss_between, table.ss_within, table.f, table.total.mean, table.total.sd) == pytest.approx(
        [expected[name] for name in ("ss_between", "ss_within", "F", "total_mean", "total_sd")]
    )
    assert table.f == pytest.approx(printed["F"], rel=0.002)  # the printed inputs are rounded
    assert manual.interval == pytest.approx(expected["ci95_manual"])
    assert targeted.interval == pytest.approx(expected["ci95_targeted"])


def test_daily_values_give_what_scipy_gives():
    rng = np.random.default_rng(0)
    days = [rng.normal(mean, 1, n).tolist() for mean, n in ((0, 8), (0.5, 16), (1, 3))]
    table = anova([Group.of(values) for values in days])
    assert (table.f, table.p) == pytest.approx(tuple(stats.f_oneway(*days)))


def test_days_that_never_vary_have_no_f():
    assert anova([Group.of([0.1] * 3), Group.of([0.2] * 3)])[-2:] == (None, None)
