"""`python -m pai_adapt`, for systems where the pai-adapt command is not on the path."""

import sys

from pai_adapt.cli import main

if __name__ == "__main__":
    sys.exit(main())
