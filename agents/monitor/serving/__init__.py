"""Choosing ads for live page views from a snapshot in memory, and explaining the choice."""
