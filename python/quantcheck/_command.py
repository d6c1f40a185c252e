"""Runs the quantcheck program, which does every search and every check of a model."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

PREFIX = Path(__file__).with_name("_installed")
PROGRAM = PREFIX / "bin" / "quantcheck"
PASSED, FAILED = 0, 1


class RunError(RuntimeError):
    """A run could not do its work, so it says nothing about the kernel or the model."""


class Output(NamedTuple):
    text: str
    report: dict[str, Any]


def options_of(**values: object) -> list[str]:
    """Each value is joined to its option, so that no text can be taken for another option."""
    return [f"--{name}={value}" for name, value in values.items() if value is not None]


def run(
    words: Sequence[str],
    descriptors: Sequence[int] = (),
    meanwhile: Callable[[], None] = lambda: None,
) -> Output:
    """Calls `meanwhile` while the program runs. Raises RunError unless it reaches a verdict."""
    with tempfile.TemporaryDirectory(prefix="quantcheck-") as folder:
        out, errors, report = (Path(folder, name) for name in ("out", "errors", "report.json"))
        has_json = words[0] == "check"
        with out.open("wb") as out_file, errors.open("wb") as errors_file:
            process = subprocess.Popen(
                [PROGRAM, *words, *(options_of(json=report) if has_json else ())],
                stdin=subprocess.DEVNULL,
                stdout=out_file,
                stderr=errors_file,
                pass_fds=descriptors,
                env={**os.environ, "QUANTCHECK_PYTHON": sys.executable},
                start_new_session=True,
            )
        try:
            meanwhile()
            process.wait()
        finally:
            # An interrupted program saves what it has found.
            process.send_signal(signal.SIGINT)
            process.wait()
        text = out.read_text(errors="replace")
        if process.returncode not in (PASSED, FAILED):
            said = (text + errors.read_text(errors="replace")).strip()
            raise RunError(said or f"quantcheck ended with the status {process.returncode}")
        return Output(text, json.loads(report.read_bytes()) if has_json else {})
