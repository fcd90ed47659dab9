"""The admin server. Each operation is defined here once, for the commands, the shell and the dashboard."""
