"""Totals that name nobody: roll-ups, experiments' sums and recent traffic."""
