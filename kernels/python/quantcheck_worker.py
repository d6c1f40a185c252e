"""Serves kernels in Python. quantcheck starts it as: quantcheck_worker.py PLUGIN [OPTIONS].

With the option --look, it only says by its exit status whether a bundled plugin's library is there.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib.machinery
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
# The supervisor forks, and a thread would not survive that.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

LIBRARY = Path(__file__).resolve().with_name("quantcheck-worker.so")
# Each of quantcheck's own plugins needs one of these packages.
BUNDLED = {
    "onnxruntime": ("onnxruntime",),
    "tflite": ("tensorflow", "ai_edge_litert", "tflite_runtime"),
}
PACKAGE_IS_ABSENT = 3


def user_kernels(path: str) -> list[Any]:
    from quantcheck import Kernel

    sys.path.insert(1, os.path.dirname(path))
    # The file becomes an ordinary module, because pickle finds a function by its module's name.
    name = Path(path).stem
    while name in sys.modules:
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    kernels = getattr(module, "KERNELS", None)
    if not isinstance(kernels, list | tuple) or not kernels:
        raise ValueError("the file must define KERNELS, a list of quantcheck.Kernel")
    for kernel in kernels:
        if not isinstance(kernel, Kernel):
            raise ValueError(f"KERNELS holds a {type(kernel).__name__}, not a quantcheck.Kernel")
    return list(kernels)


def load(plugin: str, will_run: bool, library: ctypes.CDLL) -> list[Any]:
    try:
        import quantcheck._bridge as bridge
    except ImportError as error:
        raise ImportError(
            f"{sys.executable} cannot import {error.name}; install it there, or set "
            "QUANTCHECK_PYTHON to an interpreter that has it"
        ) from None
    if plugin.lower().endswith(".py"):
        kernels = user_kernels(plugin)
    elif plugin == "onnxruntime":
        import quantcheck_onnxruntime

        return quantcheck_onnxruntime.kernels()
    else:
        import quantcheck_tflite as tflite

        kernels = tflite.kernels(will_run) if plugin in BUNDLED else [tflite.delegated(plugin)]
    return [bridge.Export(kernel, library) for kernel in kernels]


def describe(error: BaseException, plugin: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == plugin]
    place = f"line {lines[-1]}: " if lines else ""
    return f"{place}{type(error).__name__}: {error}"[:800]


def main(plugin: str, options: list[str]) -> int:
    from quantcheck import _worker

    will_run = "--preload" in options

    def load_or_fail(library: ctypes.CDLL) -> list[Any]:
        try:
            return load(plugin, will_run, library)
        except BaseException as error:
            library.worker_fail(describe(error, plugin).encode(errors="replace"))
            raise

    # A module that is loaded here, before the fork, need not load again after each crash.
    # load_or_fail() reports any failure.
    with contextlib.suppress(Exception):
        import quantcheck._bridge  # noqa: F401

        if plugin in BUNDLED:
            load(plugin, will_run, ctypes.CDLL(str(LIBRARY)))

    return _worker.serve(LIBRARY, load_or_fail, [word for word in options if word != "--preload"])


if __name__ == "__main__":
    if sys.argv[2:] == ["--look"]:
        is_there = any(importlib.util.find_spec(name) for name in BUNDLED[sys.argv[1]])
        sys.exit(0 if is_there else PACKAGE_IS_ABSENT)
    if sys.version_info < (3, 10):  # noqa: UP036 (the interpreter is the user's)
        sys.exit(f"quantcheck: {sys.executable} is older than Python 3.10")
    os._exit(main(sys.argv[1], sys.argv[2:]))
