"""`python -m mjquad.viewer key=value ...`, which is `mjquad viewer`."""

import sys

from mjquad.cli import main

if __name__ == "__main__":
    sys.exit(main(["viewer", *sys.argv[1:]]))
