"""What names nobody: roll-ups, experiments' sums, recent traffic and the pages' slots."""
