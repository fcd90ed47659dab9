"""Campaigns: their rules, prices, pacing and counts."""
