"""Counting and billing what was shown and clicked, in group commits."""
