"""What to fetch and when: links, sitemaps, robots.txt, and what each try makes of a page."""
