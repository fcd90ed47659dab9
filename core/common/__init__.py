"""What every other folder may use: errors, ids, money, URLs, events, settings, validation and tables."""
