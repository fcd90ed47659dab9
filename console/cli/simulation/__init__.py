"""What `simulate` reads and draws."""
