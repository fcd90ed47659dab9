"""The public port: its routes, the endpoints, and the tag that calls them."""
