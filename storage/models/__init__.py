"""What the miners publish: topics, patterns and the click model."""
