"""Tuning of gains by CMA-ES."""
