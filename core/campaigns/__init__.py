"""What was sold: the rules' schema and files, their changes, schedules, creatives and billing terms."""
