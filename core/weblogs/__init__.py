"""Reading web server logs and ad logs."""
