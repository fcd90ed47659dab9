"""What the agents run on: the bus, the base actor and the supervisor."""
