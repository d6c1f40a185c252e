"""Times the Python package, on one core.

Usage: python python_speed.py [dnnlowp_test_utils.py]

With the path of Caffe2's file from PyTorch 1.12, it also times the original generate_conv_inputs.
"""

import runpy
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

from hypothesis import given, settings

import quantcheck as qc

SMALL = "weight_bytes <= 512 and rows <= 8"
SEEDS = range(2000)
# These are the stride, pad, kernel, dilation, size, groups, channels in and out, and batch.
CONVS = [(1, 0, 1, 1, 10, 1, 2, 2, 1), (1, 1, 3, 1, 10, 1, 4, 4, 1), (1, 1, 3, 1, 12, 2, 8, 8, 2)]


def seconds_of(action: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def time_draws(where: str) -> None:
    generator = qc.Generator(where)
    answers = [generator.draw(seed).expected().output for seed in SEEDS]

    def draw_and_judge(seed: int) -> None:
        qc.assert_close(answers[seed], generator.draw(seed))

    times = [seconds_of(draw_and_judge, seed) * 1000 for seed in SEEDS]
    median, mean = statistics.median(times), statistics.mean(times)
    print(f"draw and judge, {where}: median {median:.3f} ms, mean {mean:.3f} ms")


def time_interfaces(where: str) -> None:
    """The kernel is the oracle itself, so nearly all of the time is quantcheck's."""

    @settings(max_examples=len(SEEDS), deadline=None, derandomize=True, database=None)
    @given(qc.strategies.cases(where))
    def under_hypothesis(case: qc.Case) -> None:
        qc.assert_close(case.expected().output, case)

    def search(isolate: bool) -> None:
        qc.search(lambda c: c.expected().output, where, cases=len(SEEDS), jobs=1, isolate=isolate)

    for name, seconds in (
        ("Hypothesis", seconds_of(under_hypothesis)),
        ("search", seconds_of(search, True)),
        ("search with isolate=False", seconds_of(search, False)),
    ):
        print(f"{name}, {where}: {seconds / len(SEEDS) * 1000:.2f} ms a case")


def time_caffe2(original_file: str | None) -> None:
    original = None
    if original_file:
        # With NHWC, the helpers use nothing that their file imports from Caffe2.
        for module in ("caffe2.python", "caffe2.quantization.server", "hypothesis"):
            sys.modules[module] = MagicMock()
        original = runpy.run_path(original_file)["generate_conv_inputs"]
    for conv in CONVS:
        generate = qc.caffe2.generate_conv_inputs
        ours = statistics.median(seconds_of(generate, *conv, "NHWC") for _ in range(500))
        line = f"generate_conv_inputs{conv}: {ours * 1e6:.0f} us"
        if original:
            theirs = seconds_of(original, *conv, "NHWC")
            line += f"; the original takes {theirs:.4f} s, or {theirs / ours:.0f} times as long"
        print(line)


if __name__ == "__main__":
    for condition in (
        f"op == fully_connected and {SMALL}",
        f"op == conv and {SMALL}",
        "op == conv",
    ):
        time_draws(condition)
    time_interfaces(f"op == conv and {SMALL}")
    time_caffe2(sys.argv[1] if sys.argv[1:] else None)
