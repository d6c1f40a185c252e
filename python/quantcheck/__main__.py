"""Starts the quantcheck program that came with this package."""

import os
import sys

from quantcheck._command import PROGRAM, environment


def main() -> None:
    # A finding's replay line starts with this name.
    name = str(PROGRAM) if __name__ == "__main__" else sys.argv[0]
    os.execve(PROGRAM, [name, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
