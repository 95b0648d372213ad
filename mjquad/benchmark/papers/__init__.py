"""The four papers, flown again: one module declares each, and the others fly, judge and draw them."""
