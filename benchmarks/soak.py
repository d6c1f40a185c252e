"""Runs one long fuzz campaign, kills and resumes it, and watches its memory and disk.

The campaign runs in six legs. Five are ended by SIGKILL or SIGTERM in turn, and the last runs to
its budget. The soak fails if a leg reports an error or a finding, if a resumed leg has lost cases,
or if the peak memory in the last third is over a fifth above that in the first.
"""

import argparse
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LEGS = 6
ROWS = 30
MOST_GROWTH = 1.2
MIB = 1 << 20


@dataclass
class Sample:
    seconds: float
    cases: int
    memory: int


def parse_seconds(text: str) -> float:
    units = {"s": 1, "m": 60, "h": 3600}
    if text[-1:] not in units:
        raise ValueError(text)
    return float(text[:-1]) * units[text[-1]]


def memory_of(pid: int) -> int:
    """The bytes of a process and its descendants. A shared page is divided among its users."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        own = sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(word) for path in lists for word in path.read_text().split()]
    except OSError:
        return 0  # The process has just ended.
    return own + sum(map(memory_of, children))


def disk_of(folder: Path) -> int:
    listing = subprocess.run(["du", "-sk", folder], capture_output=True, text=True, check=False)
    return int(listing.stdout.split()[0]) * 1024


class Soak:
    def __init__(self, options: argparse.Namespace, fuzz_options: list[str]) -> None:
        self.options = options
        self.folder: Path = options.folder
        self.command = [options.program, "fuzz", "--workdir", self.folder / "workdir"]
        self.command += ["--corpus", self.folder / "corpus", *fuzz_options]
        self.start = time.monotonic()
        self.samples: list[Sample] = []
        self.shown = 0  # The table's rows cover this many samples.
        self.rows = 0
        self.problems: list[str] = []

    def cases(self) -> int:
        try:
            report = json.loads((self.folder / "workdir/report.json").read_text())
        except FileNotFoundError:
            return self.samples[-1].cases if self.samples else 0
        return sum(int(kernel["cases"]) for kernel in report["kernels"])

    def progress(self, sample: Sample) -> float:
        """From 0 at the start to 1 at the end of the budget."""
        if self.options.cases:
            return float(sample.cases / self.options.cases)
        return float(sample.seconds / self.options.time)

    def take_sample(self, pid: int) -> Sample:
        sample = Sample(time.monotonic() - self.start, self.cases(), memory_of(pid))
        if self.samples and sample.cases < self.samples[-1].cases:
            self.problems.append(f"the count of cases fell to {sample.cases}")
        self.samples.append(sample)
        if self.progress(sample) * ROWS >= self.rows + 1:
            self.show_row("")
        return sample

    def show_row(self, remark: str) -> None:
        last = self.samples[-1]
        peak = max(sample.memory for sample in self.samples[self.shown :] or [last])
        print(
            f"{last.seconds / 60:7.1f} {self.cases():10} {peak / MIB:10.0f} "
            f"{disk_of(self.folder / 'workdir') / MIB:8.1f}  {remark}",
            flush=True,
        )
        self.shown = len(self.samples)
        self.rows = int(self.progress(last) * ROWS)

    def budget(self, is_last: bool) -> list[str]:
        if self.options.cases:
            return ["--cases", str(max(self.options.cases - self.cases(), 100))]
        # A leg that is to be killed gets extra time, so that it is still running at the kill.
        left = self.options.time - (time.monotonic() - self.start)
        seconds = max(left, 1) if is_last else 1.1 * self.options.time / LEGS + 5
        return ["--time", f"{seconds:.0f}s"]

    def run_leg(self, leg: int) -> None:
        is_last = leg == LEGS
        stop = signal.SIGKILL if leg % 2 == 1 else signal.SIGTERM
        log = self.folder / f"leg-{leg}.log"
        with log.open("w") as output:
            campaign = subprocess.Popen(
                [*self.command, *self.budget(is_last)], stdout=output, stderr=output
            )
            try:
                while campaign.poll() is None:
                    if self.progress(self.take_sample(campaign.pid)) >= leg / LEGS and not is_last:
                        campaign.send_signal(stop)
                        break
                    time.sleep(0.2 if self.options.cases else min(self.options.time / 600, 5))
                status = campaign.wait()
            finally:
                campaign.kill()
        self.show_row(f"leg {leg} ends with status {status}")
        # A leg that is stopped before each kernel has had a turn says so, and exits with 130.
        if status not in ((0,) if is_last else (0, 130, -signal.SIGKILL)):
            self.problems.append(f"leg {leg} ended with status {status}; see {log}")
        for line in log.read_text(errors="replace").splitlines():
            if line.startswith(("FOUND", "quantcheck: ")) and not line.endswith("interrupted"):
                self.problems.append(f"leg {leg}: {line}")

    def compare_thirds(self) -> None:
        first = [s.memory / MIB for s in self.samples if self.progress(s) <= 1 / 3]
        last = [s.memory / MIB for s in self.samples if self.progress(s) >= 2 / 3]
        if not first or not last:
            self.problems.append("the campaign ended too soon to compare its thirds")
            return
        for name, third in (("first", first), ("last", last)):
            mean = sum(third) / len(third)
            print(f"Memory in the {name} third: peak {max(third):.0f} MiB, mean {mean:.0f} MiB.")
        if max(last) > MOST_GROWTH * max(first):
            self.problems.append("the peak memory has grown by more than a fifth")

    def run(self) -> int:
        for name in ("workdir", "corpus"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        # Findings go to a copy, so that the checkout stays clean.
        shutil.copytree(self.options.known, self.folder / "corpus")
        (self.folder / "workdir").mkdir()
        print("minutes      cases memory MiB disk MiB")
        for leg in range(1, LEGS + 1):
            self.run_leg(leg)
        self.compare_thirds()
        for problem in self.problems:
            print(f"soak: {problem}", file=sys.stderr)
        print("The soak has failed." if self.problems else "The soak has passed.")
        return 1 if self.problems else 0


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./run soak",
        description=__doc__,
        epilog="Other options go to `quantcheck fuzz`.",
        allow_abbrev=False,
    )
    parser.add_argument("--time", type=parse_seconds, default="60m", help="such as 10m")
    parser.add_argument("--cases", type=int, help="instead of a time, for one --kernel")
    parser.add_argument("--program", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--known", required=True, type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--folder", required=True, type=Path, help=argparse.SUPPRESS)
    return Soak(*parser.parse_known_args()).run()


if __name__ == "__main__":
    sys.exit(main())
