"""Scoring the audience model on files, with no daemon."""
