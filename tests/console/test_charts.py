from hypothesis import given, settings
from hypothesis import strategies as st

from console.charts import Axis, plot

values = st.lists(st.none() | st.floats(-1e9, 1e9), min_size=1, max_size=40)


def test_the_grid_is_round_and_a_gap_parts_the_line():
    drawn = plot("abcd", {"clicks": [10, None, 35, 70]}, "{:g}".format, 1)
    assert drawn.grid == [(100, "0"), (75, "20"), (50, "40"), (25, "60"), (0, "80")]
    assert drawn.traces[0].runs == [[(12.5, 87.5)], [(62.5, 56.25), (87.5, 12.5)]]
    assert [column.readings for column in drawn.columns] == [["10"], ["–"], ["35"], ["70"]]


def test_large_values_are_brief_on_the_grid_and_whole_in_the_readings():
    drawn = plot("a", {"clicks": [1_400_000]}, "{:,}".format, 1)
    assert [label for _, label in drawn.grid] == ["0", "500k", "1M", "1.5M"]
    assert drawn.columns[0].readings == ["1,400,000"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(values)
def test_any_values_stay_inside_the_plot_under_distinct_labels(values):
    drawn = plot(list(map(str, range(len(values)))), {"spend": values}, "{:.2f}".format, 0.01)
    points = [point for run in drawn.traces[0].runs for point in run]
    assert len(points) == sum(value is not None for value in values)
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in points)
    assert 2 <= len({label for _, label in drawn.grid}) == len(drawn.grid) <= 7
    assert 1 <= len(drawn.labelled) <= 6


def test_an_axis_for_dots_hugs_its_values():
    axis = Axis.spanning([0.612, 0.655], 0.001)
    assert [round(tick, 3) for tick in axis.ticks] == [0.6, 0.62, 0.64, 0.66]
    assert axis.x(0.63) == 50
