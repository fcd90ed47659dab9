"""How well each ad suits a page view."""
