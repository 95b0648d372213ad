"""Readers of flight logs, and of the files in which planners and motion capture store paths."""
