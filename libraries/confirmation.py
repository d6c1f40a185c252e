"""Runs one function of a library's confirm_NAME.py, which shows a known bug with that library.

Each such function returns (got, expected). With `cured`, it makes one change that must give the
right answer, so that a misuse of the library cannot pass for a bug.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

SKIPPED = 77
WRONG = 3
Bug = Callable[[bool], tuple[Any, Any]]


def is_right(bug: Bug, cured: bool, wrong_if: tuple[type[Exception], ...]) -> bool:
    """Runs the function in a child process, because the bug may crash it."""
    if os.fork() == 0:
        try:
            got, expected = bug(cured)
        except wrong_if as error:
            print("the library says:", error, flush=True)
            os._exit(WRONG)
        got = got.int_repr() if getattr(got, "is_quantized", False) else got
        print("got", got.tolist(), "expected", expected, flush=True)
        os._exit(0 if (got == expected).all() else WRONG)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status == 1:
        sys.exit("the script itself failed")
    if status < 0:
        print("died of signal", -status, flush=True)
    return status == 0


def confirm(bugs: dict[str, Any], wrong_if: tuple[type[Exception], ...] = ()) -> None:
    """Exits with 0 if the bug named on the command line shows, and its cure gives a right answer.

    An exception in `wrong_if` counts as a wrong answer. Any other is a mistake in the script.
    """
    bug = bugs[sys.argv[1].replace("-", "_")]
    if is_right(bug, False, wrong_if):
        print("the bug does not show on this machine")
        sys.exit(SKIPPED)
    sys.exit(0 if is_right(bug, True, wrong_if) else 1)
