"""Starts the quantcheck program that came with this package."""

import os
import sys

from quantcheck._command import PROGRAM


def main() -> None:
    # A finding's replay line starts with this name.
    name = str(PROGRAM) if __name__ == "__main__" else sys.argv[0]
    # By default, plugins and runtimes in Python use the interpreter that has this package.
    os.environ["QUANTCHECK_PYTHON"] = os.environ.get("QUANTCHECK_PYTHON") or sys.executable
    os.execv(PROGRAM, [name, *sys.argv[1:]])


if __name__ == "__main__":
    main()
