"""Kane's equations: the sympy derivation, the code generated from it, the model for users, and the second engine."""
