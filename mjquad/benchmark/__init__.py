"""Evidence: figures, validation, evaluation, statistics and reports."""
