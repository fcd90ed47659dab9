"""Agent R: keeps the rules, and plans their delivery."""
