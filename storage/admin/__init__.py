"""Running the system: access, the audit trail, nodes, agents' pauses and calls, and shared settings."""
