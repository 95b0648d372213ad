"""The same as `mjquad validate`: compares MuJoCo with Kane's equations, and exits 1 on a failure."""

import sys

from mjquad.cli import main

if __name__ == "__main__":
    sys.exit(main(["validate", *sys.argv[1:]]))
