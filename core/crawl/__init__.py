"""What to fetch: links, sitemaps and robots.txt."""
