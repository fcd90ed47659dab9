import pytest

from core.content.schedule import Changes


@pytest.mark.parametrize(
    ("clustered", "count", "waited_s", "quiet_s", "due"),
    [
        (0, 1, 3, 3, True),
        (0, 500, 5, 0, False),
        (0, 500, 25, 0, True),
        (1000, 500, 60, 0, False),
        (1000, 500, 60, 3, True),
        (1000, 50, 60, 60, False),
        (1, 1, 60, 60, False),
        (12, 2, 60, 60, False),
        (1000, 1, 3600, 0, True),
        (1000, 0, 3600, 3600, False),
    ],
)
def test_clustering_waits_for_volume_or_for_the_schedule(clustered, count, waited_s, quiet_s, due):
    assert Changes(count, -waited_s, -quiet_s).are_due(clustered, now=0, patience_s=3600) is due
