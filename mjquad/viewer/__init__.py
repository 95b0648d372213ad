"""Watching flights: one player and one stage, shown in a browser, in a window or as a video."""
