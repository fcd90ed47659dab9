"""What an operator touches: commands, the shell, the admin API and the demo."""
