"""Number types and their maths, vectors, rotations, records, random numbers, networks and the compile cache."""

from mjquad.compiled import layouts  # noqa: F401  (it teaches numba the records)
