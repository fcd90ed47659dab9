"""What will be delivered: traffic, inventory, the planner, bookings' outlooks and the forecast."""
