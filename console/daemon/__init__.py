"""Starting a node: its home folder, its settings, and what it connects to."""
