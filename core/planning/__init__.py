"""What will be delivered: traffic, inventory, pacing and the forecast."""
