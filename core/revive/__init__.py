"""Turning an account of Revive Adserver into rules that never serve more widely than it did."""
