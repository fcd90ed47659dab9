"""What an operator touches: commands, the daemon's start-up, the admin API, the dashboard and the demo."""
