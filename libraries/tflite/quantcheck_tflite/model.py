"""Asks quantcheck's TFLite writer, which is in C++, about a problem. See model_bridge.cpp."""

import ctypes
import functools
from pathlib import Path

from quantcheck import Problem, Unsupported
from quantcheck._bridge import OK, UNSUPPORTED
from quantcheck_tflite.runtime import lite

LIBRARY = Path(__file__).with_name("model_bridge.so")
Take = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


@functools.cache
def writer() -> ctypes.CDLL:
    # TFLite loads first, because it may bring a newer C++ runtime than the system's.
    lite()
    library = ctypes.CDLL(str(LIBRARY))
    library.quantcheck_tflite_operator.restype = ctypes.c_char_p
    return library


def operator_for(p: Problem) -> str | None:
    """Returns the name of the operator that runs the problem, such as "CONV_2D"."""
    name = writer().quantcheck_tflite_operator(ctypes.c_void_p(p._address))
    return name.decode() if name else None


def build(p: Problem, is_for_reference: bool = False, is_delegated: bool = False) -> bytes:
    """Returns a model of one operator, whose first tensors are the problem's inputs."""
    parts: list[bytes] = []
    take = Take(lambda start, size: parts.append(ctypes.string_at(start, size)))
    status = writer().quantcheck_tflite_model(
        ctypes.c_void_p(p._address), is_for_reference, is_delegated, take
    )
    if status != OK:
        raise (Unsupported if status == UNSUPPORTED else RuntimeError)(parts[0].decode())
    return parts[0]
