"""Who may see an ad: the targeting dimensions, eligibility and frequency caps."""
