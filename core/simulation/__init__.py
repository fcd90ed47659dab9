"""The production ranking and learning on simulated readers and a simulated clock."""
