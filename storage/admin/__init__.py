"""Running the system: access, the audit trail, nodes, pauses and shared settings."""
