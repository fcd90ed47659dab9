"""From pages to keywords, and from keywords to topics."""
