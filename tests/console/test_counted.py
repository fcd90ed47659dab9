from console.cli.output import counted


def test_a_change_counts_advertisers_and_placements_apart_from_campaigns():
    changed = ["advertiser music", "placement side", "placement top", "spring", "placements"]
    assert counted(changed) == "1 advertiser, 2 placements, 2 campaigns"
