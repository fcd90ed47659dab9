"""Raw page views and ad events: their logs, imports, exports and retention."""
