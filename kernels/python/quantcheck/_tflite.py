"""TFLite's kernels, and external delegates."""

import ctypes
import functools
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from quantcheck import Kernel, Problem, Unsupported, _tflite_model

BINDING = "_pywrap_tensorflow_interpreter_wrapper"
WITH_XNNPACK, REFERENCE, OPTIMIZED = 1, 2, 3  # TFLite's operator resolvers.
OUTPUT = 0
LENT: list[Any] = []  # What a delegate may still point to.


def binding_file() -> Path:
    package = importlib.util.find_spec("tensorflow")
    if package is None or package.origin is None:
        raise ImportError(f"{sys.executable} has no tensorflow; run ./run frameworks")
    return Path(package.origin).parent / "lite/python/interpreter_wrapper" / f"{BINDING}.so"


@functools.cache
def binding() -> Any:
    """What tf.lite.Interpreter wraps. All of TensorFlow takes 20 times as long to import."""
    spec = importlib.util.spec_from_file_location(BINDING, binding_file())
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def version() -> str:
    folders = binding_file().parents[4].glob("tensorflow*.dist-info")
    found = [folder.stem.split("-") for folder in folders]
    return next((v for name, v in found if name in ("tensorflow", "tensorflow_cpu")), "")


def largest_multiplier(p: Problem) -> float:
    if p.weights is None:
        return 0
    return float(np.float32(p.inputs[0].scale[0]) * max(p.weights.scale) / p.output.scale[0])


class Operator:
    def __init__(self, p: Problem, resolver: int, delegate: int | None) -> None:
        self.model = _tflite_model.build(p)  # The interpreter only borrows it.
        self.interpreter = binding().CreateWrapperFromBuffer(
            self.model, resolver, [], [], False, False, p.threads, False
        )
        if delegate:
            self.interpreter.ModifyGraphWithDelegate(delegate)
        try:
            self.interpreter.AllocateTensors()
        except RuntimeError:
            if resolver == WITH_XNNPACK and largest_multiplier(p) >= 256:
                raise Unsupported("XNNPACK refuses a multiplier of 256 or more") from None
            raise
        # A delegate adds a node for what it takes. Without one, TFLite's own kernel would run.
        if (delegate or resolver == WITH_XNNPACK) and self.interpreter.NumNodes() == 1:
            raise Unsupported("the delegate leaves the operator to TFLite's own kernel")


def run(p: Problem, operator: Operator) -> Any:
    interpreter = operator.interpreter
    # An output that is never written must keep the worker's fill, not an earlier right answer.
    for index, tensor in enumerate((p.output, *p.inputs)):
        if tensor.data.size > 0:
            interpreter.SetTensor(index, tensor.data)
    interpreter.Invoke()
    shape = tuple(interpreter.TensorSize(OUTPUT, 0))
    if shape != p.output.shape:
        raise RuntimeError(f"the result has shape {list(shape)}")
    return interpreter.GetTensor(OUTPUT) if p.output.data.size > 0 else None


def select(p: Problem) -> str | None:
    name = _tflite_model.operator_for(p)
    return name and f"{name.lower()}-{p.output.dtype}"


def kernel(name: str, rounding: str, resolver: int, delegate: int | None = None) -> Kernel:
    return Kernel(
        name=f"tflite/{name}",
        select=select,
        prepare=lambda p: Operator(p, resolver, delegate),
        run=run,
        rounding=rounding,
        narrow_weights=True,
        version=version(),
    )


def kernels(will_run: bool) -> list[Kernel]:
    if will_run:
        binding()
    return [
        kernel("reference", "fixed-double", REFERENCE),
        kernel("optimized", "fixed-any", OPTIMIZED),
        kernel("xnnpack", "f32-half-even", WITH_XNNPACK),
    ]


def delegate_options() -> dict[bytes, bytes]:
    text = os.environb.get(b"QUANTCHECK_DELEGATE_OPTIONS", b"")
    pairs = [item.partition(b":") for item in text.split(b";") if item.strip()]
    for key, colon, _ in pairs:
        if not colon:
            raise ValueError(f"QUANTCHECK_DELEGATE_OPTIONS: '{os.fsdecode(key)}' is not KEY:VALUE")
    return {key.strip(): value.strip() for key, _, value in pairs}


def delegated(path: str) -> Kernel:
    binding()
    create = ctypes.CDLL(path).tflite_plugin_create_delegate
    create.restype = ctypes.c_void_p
    options = delegate_options()
    texts = ctypes.c_char_p * len(options)
    complaints: list[bytes] = []
    complain = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(complaints.append)
    keys, values = texts(*options), texts(*options.values())
    delegate = create(keys, values, ctypes.c_size_t(len(options)), complain)
    if not delegate:
        reason = b" ".join(complaints).decode(errors="replace") or "it gives no reason"
        raise RuntimeError(f"the delegate does not start: {reason}")
    LENT.append((options, keys, values, complain))
    name = Path(path).name.split(".")[0].removeprefix("lib")
    rounding = os.environ.get("QUANTCHECK_DELEGATE_ROUNDING") or "unspecified"
    return kernel(f"delegate/{name}", rounding, OPTIMIZED, delegate)
