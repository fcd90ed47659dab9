"""Reading and writing web server logs and ad logs."""
