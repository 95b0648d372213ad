"""System identification: ground effect from flight logs, and its compensator."""
