"""What Agent M decides from and Agent R plans from, read out of the database."""
