"""A small magazine, its advertisers and its simulated readers."""
