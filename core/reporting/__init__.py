"""What reports add up, and the figures that they show."""
