"""What is owed: accounts, the budget guard, leases, orders, pricing by time and tracking tokens."""
