"""TFLite's kernels, and external delegates."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from quantcheck import Kernel, Problem, Unsupported, _tflite_model
from quantcheck._tflite_runtime import lite, node_count, version

# TFLite's operator resolvers.
WITH_XNNPACK, REFERENCE, OPTIMIZED = "BUILTIN", "BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
OUTPUT = 0


def largest_multiplier(p: Problem) -> float:
    if p.weights is None:
        return 0
    return float(np.float32(p.inputs[0].scale[0]) * max(p.weights.scale) / p.output.scale[0])


def prepare(p: Problem, resolver: str, delegate: Any) -> Any:
    is_delegated = delegate is not None or resolver == WITH_XNNPACK
    if is_delegated and _tflite_model.depends_on_a_tie(p):
        raise Unsupported("the clamp needs a bound of half a step, which may round either way")
    interpreter = lite().Interpreter(
        model_content=_tflite_model.build(p),
        experimental_delegates=[] if delegate is None else [delegate],
        num_threads=p.threads,
        experimental_op_resolver_type=lite().OpResolverType[resolver],
    )
    try:
        interpreter.allocate_tensors()
    except RuntimeError:
        if resolver == WITH_XNNPACK and largest_multiplier(p) >= 256:
            raise Unsupported("XNNPACK refuses a multiplier of 256 or more") from None
        raise
    # A delegate adds a node for what it takes. Without one, TFLite's own kernel would run.
    if is_delegated and node_count(interpreter) == 1:
        raise Unsupported("the delegate leaves the operator to TFLite's own kernel")
    return interpreter


def run(p: Problem, interpreter: Any) -> Any:
    # An output that is never written must keep the worker's fill, not an earlier right answer.
    for index, tensor in enumerate((p.output, *p.inputs)):
        if tensor.data.size > 0:
            interpreter.set_tensor(index, tensor.data)
    interpreter.invoke()
    if p.output.data.size > 0:
        return interpreter.get_tensor(OUTPUT)
    return np.empty(interpreter.get_output_details()[0]["shape"], p.output.dtype)


def select(p: Problem) -> str | None:
    name = _tflite_model.operator_for(p)
    return name and f"{name.lower()}-{p.output.dtype}"


def kernel(name: str, rounding: str, resolver: str, delegate: Any = None) -> Kernel:
    return Kernel(
        name=f"tflite/{name}",
        select=select,
        prepare=lambda p: prepare(p, resolver, delegate),
        run=run,
        rounding=rounding,
        narrow_weights=True,
        runs_models="tflite",
        version=version(),
    )


def kernels(will_run: bool) -> list[Kernel]:
    if will_run:
        lite()
    return [
        kernel("reference", "fixed-double", REFERENCE),
        kernel("optimized", "fixed-any", OPTIMIZED),
        kernel("xnnpack", "f32-half-even", WITH_XNNPACK),
    ]


def delegate_options() -> dict[str, str]:
    text = os.environ.get("QUANTCHECK_DELEGATE_OPTIONS", "")
    pairs = [item.partition(":") for item in text.split(";") if item.strip()]
    for key, colon, _ in pairs:
        if not colon:
            raise ValueError(f"QUANTCHECK_DELEGATE_OPTIONS: '{key}' is not KEY:VALUE")
    return {key.strip(): value.strip() for key, _, value in pairs}


def delegated(path: str) -> Kernel:
    options = delegate_options()
    try:
        delegate = lite().load_delegate(path, options)
    except ValueError as error:
        raise RuntimeError(f"the delegate does not start: {error}") from None
    name = Path(path).name.split(".")[0].removeprefix("lib")
    rounding = os.environ.get("QUANTCHECK_DELEGATE_ROUNDING") or "unspecified"
    return kernel(f"delegate/{name}", rounding, OPTIMIZED, delegate)
