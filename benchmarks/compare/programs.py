"""Runs a build of quantcheck, and measures the processor time of it and of its workers."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Word = str | int | Path


@dataclass
class Timing:
    processor: float
    clock: float


def time_command(words: Sequence[Word], folder: Path, statuses: Sequence[int] = (0,)) -> Timing:
    with tempfile.TemporaryFile("w+") as printed:
        start = time.monotonic()
        child = subprocess.Popen(list(map(str, words)), cwd=folder, stdout=printed, stderr=printed)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in statuses:
            printed.seek(0)
            raise SystemExit(f"{words} has failed:\n{printed.read()[-2000:]}")
        return Timing(usage.ru_utime + usage.ru_stime, time.monotonic() - start)


@dataclass
class Build:
    """`source` is a checkout whose folder `build` has the program and the benchmarks."""

    name: str
    source: Path

    @property
    def program(self) -> Path:
        return self.source / "build/quantcheck"

    def run(self, *words: Word) -> tuple[Timing, list[dict[str, Any]]]:
        """Runs a command in an empty folder, and returns the kernels of its report."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            timing = time_command([self.program, *words, "--json", "out.json"], folder, (0, 1))
            return timing, json.loads((folder / "out.json").read_text())["kernels"]

    def kernels(self, *options: Word) -> list[str]:
        return [k["name"] for k in self.run("list", *options)[1] if not k["unavailable"]]


def build_release(commit: str, folder: Path) -> Build:
    """The release installs its own packages, and its frameworks if this checkout has any."""
    if not folder.exists():
        folder.mkdir(parents=True)
        files = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "--extract"], input=files, cwd=folder, check=True)
    command = "frameworks" if (ROOT / ".frameworks/torch").exists() else "list"
    time_command(["./run", command], folder)
    targets = ["quantcheck-fuzzer", "rediscovery"]
    time_command(["cmake", "--build", "build", "--target", *targets], folder)
    return Build(commit, folder)
