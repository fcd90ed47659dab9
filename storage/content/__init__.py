"""The sites' pages: what the crawler knows of them, and their keywords."""
