"""Makes this process a worker for kernels in Python, by loading the C worker as a library."""

import ctypes
import faulthandler
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def keep_crash_output(library: ctypes.CDLL) -> None:
    """Makes a crash or a hang leave a traceback, and all that the kernel has printed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(write_through=True, line_buffering=True)
    faulthandler.disable()
    faulthandler.enable()
    faulthandler.register(signal.SIGXCPU, chain=True)
    ctypes.c_bool.in_dll(library, "crash_passes_signals_on").value = True


def serve(file: Path, load: Callable[[ctypes.CDLL], list[Any]], options: Sequence[str] = ()) -> int:
    """Serves quantcheck on the standard streams, and returns the worker's exit status.

    Each result of `load` has the address of a qc_kernel. The process that runs the kernels calls
    it, so any thread that a kernel starts as it loads is in that process.
    """
    library = ctypes.CDLL(str(file))
    keep_crash_output(library)
    exports: list[Any] = []

    def get_kernel(index: int) -> int | None:
        if not exports:
            exports.extend(load(library))
        return exports[index].address if index < len(exports) else None

    callback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(get_kernel)
    slot = ctypes.c_void_p.in_dll(library, "python_get_kernel")
    slot.value = ctypes.cast(callback, ctypes.c_void_p).value
    words = ["quantcheck-worker", str(file), *options]
    argv = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
    return int(library.worker_main(len(words), argv))
