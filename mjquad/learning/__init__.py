"""Search and learning: gain tuning, fitted models, and the learners that need torch."""
