"""The admin server. Every operation is defined here once, for the commands and the shell alike."""
