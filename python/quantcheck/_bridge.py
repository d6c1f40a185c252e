"""Presents a Kernel to the worker as a qc_kernel, whose functions call the Kernel's own."""

import ctypes
import itertools
import math
import os
import traceback
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any

import numpy as np

from quantcheck._contract import LastError, Release, Select, Step, fields_of
from quantcheck._plugin import Kernel, Problem, Unsupported
from quantcheck._problem import read_problem, store, to_bf16

OK, UNSUPPORTED, ERROR = range(3)


def print_traceback() -> None:
    os.write(2, traceback.format_exc().encode(errors="replace"))


class Export:
    """Owns one qc_kernel. Each state stays in Python, and the worker gets a number for it."""

    def __init__(self, kernel: Kernel, worker: ctypes.CDLL) -> None:
        self.kernel = kernel
        self.worker = worker
        self.states: dict[int | None, Any] = {}
        self.numbers = itertools.count(1)
        self.text = ctypes.create_string_buffer(1024)
        fields = self.fields = fields_of(kernel)
        fields.name = kernel.name.encode()
        fields.select = Select(self.select) if kernel.select else Select()
        fields.prepare = self.step(self.prepare) if kernel.prepare else Step()
        fields.run = self.step(self.run)
        fields.release = Release(self.release)
        fields.version = kernel.version.encode()
        fields.isa = kernel.isa.encode()
        fields.unavailable = None if kernel.unavailable is None else kernel.unavailable.encode()
        fields.last_error = LastError(lambda _: ctypes.addressof(self.text))
        self.address = ctypes.addressof(self.fields)

    def say(self, text: str) -> int:
        self.text.value = text.encode(errors="replace")[: len(self.text) - 1]
        return ctypes.addressof(self.text)

    def select(self, _: int, problem: int) -> int | None:
        try:
            assert self.kernel.select is not None
            path = self.kernel.select(read_problem(problem, with_data=False))
            return self.say(str(path)) if path else None
        except BaseException:
            # ctypes would swallow the exception, and a broken select would seem to decline.
            print_traceback()
            os._exit(1)

    def prepare(self, problem: Problem, state_address: int) -> None:
        assert self.kernel.prepare is not None
        number = next(self.numbers)
        self.states[number] = self.kernel.prepare(problem)
        c_void_p.from_address(state_address).value = number

    def release(self, _: int, state: int | None) -> None:
        self.states.pop(state, None)

    def run(self, problem: Problem, state: int | None) -> None:
        output = problem.output
        copy = output.data if output.type == "bf16" else None
        fill = None if copy is None else copy.view(np.uint32).copy()
        result = self.kernel.run(problem, self.states.get(state))
        if result is not None:
            store(result, output)
        elif copy is not None:
            # Only changed elements are stored, because the kernel may have written the buffer
            # itself.
            np.copyto(output.buffer, to_bf16(copy), where=copy.view(np.uint32) != fill)

    def step(self, action: Callable[[Problem, Any], None]) -> Any:
        return Step(lambda _, problem, state: self.attempt(action, problem, state))

    def note_shortage(self, error: BaseException) -> None:
        """Tells the worker if the system denied memory or a thread, which is no bug of a kernel."""
        if isinstance(error, MemoryError) and hasattr(error, "shape") and hasattr(error, "dtype"):
            size = min(math.prod(error.shape) * error.dtype.itemsize, 2**62)
            self.worker.shortage_note_memory(ctypes.c_size_t(size))
        if isinstance(error, RuntimeError) and str(error) == "can't start new thread":
            self.worker.shortage_note_threads()

    def attempt(self, action: Callable[[Problem, Any], None], problem: int, state: Any) -> int:
        try:
            action(read_problem(problem, with_data=True), state)
            return OK
        except Unsupported as refusal:
            self.say(str(refusal))
            return UNSUPPORTED
        except BaseException as error:
            self.note_shortage(error)
            print_traceback()
            self.say(f"{type(error).__name__}: {error}")
            return ERROR
