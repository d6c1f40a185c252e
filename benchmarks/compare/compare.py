"""Times this build of quantcheck side by side with a release. `./run compare` runs it.

Each part prints a row for each figure, with the release's value, this build's, and the target.
docs/performance.md says what the parts measure.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import drawn_bugs
from programs import ROOT, Build, Timing, Word, build_release, time_command

HERE = Path(__file__).resolve().parent
EXAMPLES = ROOT / "package/examples"
SMALL = "weight_bytes <= 512 and rows <= 8"
FIRST_OPERATORS = "op == fully_connected or op == conv or op == conv_transpose or op == concat"
LIBRARIES = (
    "xnnpack/",
    "onednn/v2-",
    "onednn/v3-",
    "gemmlowp/",
    "fbgemm/",
    "torch/",
    "onnxruntime/",
    "tflite/",
)
REPEATS = 3
DRAWN_BUGS = 60


def row(figure: str, old: str, new: str, target: str = "") -> None:
    print(f"{figure:<58} {old:>12} {new:>18}  {target}", flush=True)


def seconds_row(figure: str, old: float, new: float, target: str = "") -> None:
    row(figure, f"{old:.2f} s", f"{new:.2f} s, {new / old:.2f}x", target)


def kernel_options(names: list[str]) -> list[str]:
    return [word for name in names for word in ("--kernel", name)]


class Comparison:
    def __init__(self, old: Build, new: Build, options: argparse.Namespace, folder: Path) -> None:
        self.builds = (old, new)
        self.options = options
        self.folder = folder
        self.gemm = self.compile("gemm.so", EXAMPLES / "gemm_4x8_plugin.c")

    def compile(self, name: str, source: Path, *flags: Word, compiler: str = "cc") -> Path:
        words: list[Word] = [compiler, "-O2", *flags, source, "-o", name, "-lm"]
        words += [f"-I{folder}" for folder in (self.folder, EXAMPLES, ROOT / "kernels/include")]
        time_command(words + (["-shared", "-fPIC"] if name.endswith(".so") else []), self.folder)
        return self.folder / name

    def best_of(self, *words: Word) -> list[Timing]:
        """The builds take turns, so a busy spell of the machine slows both."""
        runs = [[build.run(*words)[0] for build in self.builds] for _ in range(REPEATS)]
        return [
            Timing(min(t.processor for t in own), min(t.clock for t in own))
            for own in zip(*runs, strict=True)
        ]

    def shared_kernels(self, *options: Word) -> list[str]:
        old, new = (build.kernels(*options) for build in self.builds)
        return [name for name in old if name in new]

    def microkernel(self) -> None:
        logger = self.compile("log.so", HERE / "log_shapes.c")
        self.compile("plain", HERE / "plain_loop.c", "-O3", "-mavx2")
        search: list[Word] = ["check", "--cases", 10_000, "--jobs", 1, "--plugin"]
        times = [timing.processor for timing in self.best_of(*search, self.gemm)]
        ratios = []
        for build, seconds in zip(self.builds, times, strict=True):
            os.environ["SHAPES"] = str(self.folder / f"{build.name}.shapes")
            build.run(*search, logger)
            loop = ["sh", "-c", 'exec ./plain <"$SHAPES"']
            plain = min(time_command(loop, self.folder).processor for _ in range(REPEATS))
            ratios.append(f"{seconds / plain:.1f}x")
        seconds_row("10,000 cases of the example microkernel", times[0], times[1])
        row("  against the plain loop on the same shapes", ratios[0], ratios[1], "at most 3x")

    def small(self) -> None:
        cases = 30_000
        words: list[Word] = ["--cases", cases, "--jobs", 1, "--where", SMALL]
        timings = self.best_of("check", "--plugin", self.gemm, *words)
        old, new = (cases / timing.processor for timing in timings)
        row("small cases a second", f"{old:.0f}", f"{new:.0f}, {new / old:.1f}x", "4x")

    def planted(self) -> None:
        names = self.shared_kernels("--kernel", "planted/*")
        names = [name for name in names if not re.match("planted/(control|library|three)", name)]
        times: tuple[list[float], list[float]] = ([], [])
        found = [0, 0]
        for name in names:
            wait = ["--timeout", "100ms"] if "hang" in name else []
            for i, build in enumerate(self.builds):
                timing, kernels = build.run("check", "--kernel", name, "--jobs=1", *wait)
                times[i].append(timing.processor)
                found[i] += bool(kernels[0]["findings"])
        old, new = times
        seconds_row(f"check, on {len(names)} planted bugs", sum(old), sum(new), "0.33x")
        seconds_row("  the median bug", statistics.median(old), statistics.median(new))
        row("  bugs found", str(found[0]), str(found[1]))

    def check(self) -> None:
        names = self.shared_kernels()
        words = [*kernel_options(names), "--cases", "1000", "--where", FIRST_OPERATORS]
        timings = []
        for build in self.builds:
            corpus = shutil.copytree(build.source / "corpus/cases", self.folder / build.name)
            timings.append(build.run("check", "--corpus", corpus, *words)[0])
        old, new = timings
        seconds_row(f"check, on {len(names)} kernels", old.processor, new.processor, "0.33x")
        seconds_row("  by the clock", old.clock, new.clock)

    def rediscovery(self) -> None:
        """The release can only search all of its kernels, so this build gets just those."""
        names = self.shared_kernels()
        lists = [",".join(n for n in names if n.startswith(prefix)) for prefix in LIBRARIES]
        lists = [kernels for kernels in lists if kernels]
        tables = []
        for build, words in zip(
            self.builds, ([], [*lists, "--where", FIRST_OPERATORS]), strict=True
        ):
            program = str(build.source / "build/benchmarks/rediscovery")
            command = [program, "60", str(self.options.seed), *words]
            printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
            tables.append(dict(re.findall(r"^(\S+/\S+) +(\d+|missed)$", printed, re.MULTILINE)))
        bugs = tables[0].keys() & tables[1].keys()
        missed = [sorted(bug for bug in bugs if table[bug] == "missed") for table in tables]
        old, new = (f"{len(bugs) - len(own)} of {len(bugs)}" for own in missed)
        row("library bugs rediscovered in 60 s", old, new, "52 of 58")
        print("  this build has missed:", *missed[1])

    def jobs(self) -> None:
        for title, kernel in (
            ("the microkernel", f"--plugin={self.gemm}"),
            ("xnnpack/avx2", "--kernel=xnnpack/avx2"),
        ):
            words = ["check", kernel, "--cases=10000", "--where", FIRST_OPERATORS]
            words += [
                "--corpus",
                str(shutil.copytree(self.builds[0].source / "corpus/cases", self.folder / title)),
            ]
            one, two = (self.best_of(*words, f"--jobs={jobs}") for jobs in (1, 2))
            old, new = (f"{a.clock / b.clock:.2f}x" for a, b in zip(one, two, strict=True))
            row(f"--jobs 2 against one job, on {title}", old, new, "1.8x")

    def plant_drawn_bugs(self, least_share: float, *flags: str, compiler: str = "cc") -> Path:
        bugs = drawn_bugs.draw_bugs(self.options.seed, DRAWN_BUGS, least_share)
        (self.folder / "drawn_bugs.inc").write_text(drawn_bugs.source_of(bugs))
        return self.compile("drawn.so", HERE / "drawn_kernel.c", *flags, compiler=compiler)

    def count_drawn(self, build: Build, plugin: Path, *words: Word) -> str:
        # This only saves time, and the release has no such option.
        early_end = ["--fail-fast"] if build is self.builds[1] else []

        def is_found(bug: int) -> bool:
            options: list[Word] = ["--plugin", plugin, "--kernel", f"drawn/{bug}", "--jobs=1"]
            return bool(build.run(*words, *options, *early_end)[1][0]["findings"])

        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return f"{sum(threads.map(is_found, range(DRAWN_BUGS)))} of {DRAWN_BUGS}"

    def drawn(self) -> None:
        for kind, least_share in drawn_bugs.LEAST_SHARES.items():
            plugin = self.plant_drawn_bugs(least_share)
            old, new = (self.count_drawn(b, plugin, "check", "--cases=10000") for b in self.builds)
            row(f"drawn bugs of {kind} facts, in 10,000 cases", old, new, "90%")

    def fuzz(self) -> None:
        """The release is left out, since its `fuzz` can lose its worker and end with an error."""
        share = min(drawn_bugs.LEAST_SHARES.values())
        plugin = self.plant_drawn_bugs(
            share, "-fsanitize=fuzzer-no-link", compiler=self.options.clang
        )
        for words in (["check"], ["fuzz", "--workdir=work"]):
            found = self.count_drawn(self.builds[1], plugin, *words, "--time=5s")
            row(f"drawn bugs of rare facts, in 5 s of {words[0]}", "", found)


PARTS: dict[str, Callable[[Comparison], None]] = {
    name: getattr(Comparison, name)
    for name in ("microkernel", "small", "planted", "check", "rediscovery", "jobs", "drawn", "fuzz")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--release", default="3477137", help="the commit to compare with")
    parser.add_argument(
        "--seed", type=int, default=1, help="for the rediscovery and the drawn bugs"
    )
    parser.add_argument("--clang", default="clang-19", help="instruments the kernel for `fuzz`")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"{', '.join(sorted(unknown))}: the parts are {', '.join(PARTS)}")
    old = build_release(options.release, ROOT / "build/releases" / options.release)
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(old, Build("current", ROOT), options, Path(folder))
        row("", options.release, "this build", "target")
        for part in options.parts or PARTS:
            PARTS[part](comparison)


if __name__ == "__main__":
    main()
