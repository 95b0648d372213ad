"""Ranking controllers on the benchmark, against the published results of the baselines."""
