"""Controllers: the compiled baselines, one a file, and users' own."""
