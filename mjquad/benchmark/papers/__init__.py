"""Reproductions of four papers: one module declares each, and the others fly, judge and draw them."""
