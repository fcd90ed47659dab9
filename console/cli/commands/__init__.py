"""The commands. Each asks the admin API, and knows how to print the answer."""
