"""Gives the adapter, and the check of whole models, this interpreter's own ONNX Runtime."""

import ctypes
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

# ONNX Runtime loads before the adapter, because it may bring a newer C++ runtime than the system's.
import onnxruntime as ort

LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
NUMPY_TYPES = {
    f"tensor({name})": np.dtype({"float": "float32"}.get(name, name))
    for name in "float16 float double bool".split()
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
}
FATAL = 4


def provider() -> str:
    asked = os.environ.get("QUANTCHECK_ORT_PROVIDER") or "CPU"
    available: list[str] = ort.get_available_providers()
    for name in available:
        if name.lower() in (asked.lower(), f"{asked.lower()}executionprovider"):
            return name
    raise ImportError(f"--provider: this ONNX Runtime has {', '.join(available)}, and no {asked}")


def start_session(model: str | bytes, optimizes: bool, options: Any) -> Any:
    level = os.environ.get("QUANTCHECK_ORT_OPTIMIZATION") or "all"
    options.graph_optimization_level = LEVELS[level if optimizes else "none"]
    options.log_severity_level = FATAL
    # Without enable_fallback=False, a provider's failure would be hidden by running on the CPU.
    session = ort.InferenceSession(model, options, providers=[provider()], enable_fallback=False)
    session.disable_fallback()
    if provider() not in session.get_providers():
        raise ImportError(f"--provider: {provider()} does not start")
    return session


def model_loader() -> Callable[[str, bool, str], Any]:
    provider()

    def load(path: str, is_as_saved: bool, save_as: str) -> Any:
        options = ort.SessionOptions()
        if save_as:
            options.optimized_model_filepath = save_as
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", "weights"
            )
        session = start_session(path, not is_as_saved, options)
        names = [output.name for output in session.get_outputs() if output.type in NUMPY_TYPES]

        def run(inputs: list[Any]) -> list[Any]:
            feed = {
                one.name: array for one, array in zip(session.get_inputs(), inputs, strict=True)
            }
            found = dict(zip(names, session.run(names, feed), strict=False))
            return [found.get(output.name) for output in session.get_outputs()]

        return run

    return load


# The rest of this file is the other half of python_runtime.cpp.


class View(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_size_t),
    ]

    def array(self, description: Any) -> Any:
        memory = (ctypes.c_char * self.size).from_address(self.data or 0)
        return np.frombuffer(memory, NUMPY_TYPES[description.type]).reshape(self.shape[: self.rank])


Load = ctypes.CFUNCTYPE(
    ctypes.c_int64, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_bool
)
Run = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.POINTER(View))
Release = ctypes.CFUNCTYPE(None, ctypes.c_int64)


def kernels() -> list[Any]:
    """Each result has the address of a qc_kernel."""
    provider()
    adapter = ctypes.CDLL(str(Path(__file__).with_name("adapter.so")))
    sessions: dict[int, Any] = {}
    numbers = itertools.count()

    def reporting(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except Exception as error:
                is_missing = type(error).__name__ == "NotImplemented"
                adapter.quantcheck_onnxruntime_fail(str(error).encode(errors="replace"), is_missing)
                return 0

        return call

    def load(model: int, size: int, threads: int, optimizes: bool) -> int:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        number = next(numbers)
        sessions[number] = start_session(ctypes.string_at(model, size), optimizes, options)
        return number

    def run(number: int, views: Any) -> None:
        session = sessions[number]
        feed = {one.name: views[i].array(one) for i, one in enumerate(session.get_inputs())}
        output = views[len(feed)].array(session.get_outputs()[0])
        result = session.run(None, feed)[0]
        # An operator with nothing to compute may return before it creates its output.
        if result is None and output.size == 0:
            return
        result = np.atleast_1d(result)
        if result.shape != output.shape:
            raise ValueError(f"the output has the shape {result.shape}, and not {output.shape}")
        output[...] = result

    callbacks = Load(reporting(load)), Run(reporting(run)), Release(sessions.__delitem__)
    adapter.quantcheck_onnxruntime_connect(ort.__version__.encode(), *callbacks)
    adapter.qc_get_kernel.restype = ctypes.c_void_p
    addresses = (adapter.qc_get_kernel(ctypes.c_size_t(i)) for i in itertools.count())
    return [
        SimpleNamespace(address=address, callbacks=callbacks)
        for address in itertools.takewhile(bool, addresses)
    ]
