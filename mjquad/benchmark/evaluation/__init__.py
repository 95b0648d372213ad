"""Evaluation of many episodes in worker processes, on this machine or a cluster, with a store of their results."""
