"""`python -m mjquad COMMAND key=value ...`"""

import sys

from mjquad.cli import main

if __name__ == "__main__":
    sys.exit(main())
