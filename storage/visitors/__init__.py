"""All that is held about a person, and its erasure."""
