"""From page views to sessions, and from sessions to visiting patterns."""
