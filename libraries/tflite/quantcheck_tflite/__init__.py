"""Runs TFLite's own kernels, and external delegates."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from quantcheck import Formats, Kernel, Problem, Unsupported
from quantcheck_tflite import model
from quantcheck_tflite.runtime import lite, node_count, version

# These name TFLite's operator resolvers.
WITH_XNNPACK, REFERENCE, OPTIMIZED = "BUILTIN", "BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
FORMATS = Formats(
    inputs=("u8", "s8", "s16", "f32"),
    weights=("u8", "s8", "s4"),
    biases=("s32", "s64", "f32"),
    outputs=("u8", "s8", "s16", "f32"),
    scales=("f32", "f16"),
    quantizers=("row-symmetric", "row-asymmetric"),
    blocks=True,
)
LAYERS = "fully_connected conv conv_transpose concat".split()
FURTHER_OPERATORS = (
    "add sub mul average_pool max_pool mean sum softmax sigmoid tanh hard_swish leaky_relu gelu "
    "relu quantize dequantize requantize batch_matmul resize pad rearrange"
).split()
ACCURACY = json.loads(Path(__file__).with_name("accuracy.json").read_text())
# XNNPACK's delegate in 2.19 leaves these to TFLite's own kernels, if they are quantized.
NOT_IN_XNNPACK = (
    "AVERAGE_POOL_2D SOFTMAX GELU HARD_SWISH BATCH_MATMUL RELU RELU6 SUM PADV2 GATHER "
    "RESIZE_NEAREST_NEIGHBOR"
).split()
# It does the same with these if an input is empty.
NOT_EMPTY_IN_XNNPACK = "ADD SUB MUL QUANTIZE DEQUANTIZE PAD RESHAPE RESIZE_BILINEAR".split()
# A rule names the quantizer that a back end applies to a float input, given the operator's name.
Rule = Callable[[Problem, str], str]


def has_one_scale(p: Problem) -> bool:
    """A hybrid conv compares the values of the scales, and not their count."""
    assert p.weights
    return len(set(p.weights.scale)) == 1


def reference_quantizer(p: Problem, name: str) -> str:
    """Only the matrix products have asymmetric_quantize_inputs, which the writer sets."""
    assert p.weights
    if name in ("FULLY_CONNECTED", "BATCH_MATMUL") and not p.weights.block:
        return p.quantizer
    is_symmetric = name == "CONV_2D" and p.groups == 1 and has_one_scale(p)
    return "row-symmetric" if is_symmetric else "row-asymmetric"


def optimized_quantizer(p: Problem, name: str) -> str:
    """The optimized FC for 4-bit weights ignores asymmetric_quantize_inputs."""
    assert p.weights
    if name == "FULLY_CONNECTED" and p.weights.type == "s4" and not p.weights.block:
        channels, depth = p.weights.shape
        if channels >= 4 and depth >= 32 and depth % 2 == 0:
            return "row-symmetric"
    return reference_quantizer(p, name)


def largest_multiplier(p: Problem) -> float:
    if p.weights is None or p.output.type == "f32":
        return 0
    return float(np.float32(p.inputs[0].scale[0]) * max(p.weights.scale) / p.output.scale[0])


def is_within_xnnpack_limits(p: Problem, name: str) -> bool:
    """These are the checks that the delegate makes on an operator without weights."""
    x = p.inputs[0]
    if name in NOT_IN_XNNPACK or "s16" in (x.type, p.output.type):
        return False
    if name in NOT_EMPTY_IN_XNNPACK and any(0 in tensor.shape for tensor in p.inputs):
        return False
    if name == "MAX_POOL_2D":
        return all(np.less_equal(p.strides, p.attributes["kernel_shape"]))
    if name == "STRIDED_SLICE":
        return all(step == 1 for step in p.attributes.get("steps", ()))
    if "f32" in (x.type, p.output.type):
        return True
    ratios = [tensor.scale[0] / p.output.scale[0] for tensor in p.inputs]
    if name in ("ADD", "SUB"):
        return all(2**-10 <= ratio < 2**8 for ratio in ratios)
    if name == "MUL":
        return bool(2**-16 <= ratios[0] * p.inputs[1].scale[0] < 2**8)
    if name == "LEAKY_RELU":
        ratios.append(ratios[0] * abs(p.attributes["alpha"]))
    if name in ("LEAKY_RELU", "QUANTIZE"):
        return x.type == p.output.type and all(2**-8 <= ratio <= 2**7 for ratio in ratios)
    return True


def xnnpack_takes(p: Problem, name: str) -> bool:
    """Saves the search from cases that prepare() would refuse. Only 2.19's limits are known."""
    is_narrow = p.weights is not None and p.weights.type == "s4"
    if not version().startswith("2.19."):
        return p.output.type != "s16"
    if p.op in FURTHER_OPERATORS:
        return is_within_xnnpack_limits(p, name)
    if p.output.type == "f32":
        return name == "FULLY_CONNECTED" or not (is_narrow or name == "DEPTHWISE_CONV_2D")
    return p.output.type != "s16" and not is_narrow


def prepare(p: Problem, resolver: str, delegate: Any) -> Any:
    is_delegated = delegate is not None or resolver == WITH_XNNPACK
    interpreter = lite().Interpreter(
        model_content=model.build(p, resolver == REFERENCE, is_delegated),
        experimental_delegates=[] if delegate is None else [delegate],
        num_threads=p.threads,
        experimental_op_resolver_type=lite().OpResolverType[resolver],
    )
    try:
        interpreter.allocate_tensors()
    except RuntimeError as error:
        if resolver == WITH_XNNPACK and "unsupported per-tensor quantization" in str(error):
            raise Unsupported("XNNPACK's delegate refuses int4 weights with one scale") from None
        if resolver == WITH_XNNPACK and largest_multiplier(p) >= 256:
            raise Unsupported("XNNPACK refuses a multiplier of 256 or more") from None
        # These operators check their scales and ranks as they are prepared.
        if p.op in FURTHER_OPERATORS:
            raise Unsupported(re.sub(r"\S*/|\([^()]*\)", "", str(error))) from None
        raise
    # A delegate adds a node for what it takes. Without that node, TFLite's own kernel would run.
    if is_delegated and node_count(interpreter) == 1:
        raise Unsupported("the delegate leaves the operator to TFLite's own kernel")
    return interpreter


def run(p: Problem, interpreter: Any) -> Any:
    details = interpreter.get_output_details()[0]
    output = details["index"]
    if len(details["shape"]) == 0:  # A case has the shape [1] for a scalar.
        interpreter.set_tensor(0, p.inputs[0].data)
        interpreter.set_tensor(output, p.output.data.reshape(()))
        interpreter.invoke()
        return np.reshape(interpreter.get_tensor(output), 1)
    # An output that is never written must keep the worker's fill, not an earlier right answer.
    for index, tensor in (*enumerate(p.inputs), (output, p.output)):
        if tensor.data.size > 0:
            interpreter.set_tensor(index, tensor.data)
    interpreter.invoke()
    if p.output.data.size > 0:
        return interpreter.get_tensor(output)
    return np.empty(interpreter.get_output_details()[0]["shape"], p.output.dtype)


def select(p: Problem, quantizer: Rule, resolver: str) -> str | None:
    name = model.operator_for(p)
    if not name or (resolver == WITH_XNNPACK and not xnnpack_takes(p, name)):
        return None
    if p.op in FURTHER_OPERATORS:
        return f"{name.lower()}-{p.inputs[0].dtype}"
    if p.output.type == "f32" and p.quantizer != quantizer(p, name):
        return None
    suffix = "-int4" if p.weights and p.weights.type == "s4" else ""
    if p.output.type == "f32" and name == "CONV_2D" and has_one_scale(p):
        suffix += "-one-scale"
    return f"{name.lower()}-{p.output.dtype}{suffix}"


def domain_of(further: list[str]) -> str:
    return " or ".join(f"op == {op}" for op in LAYERS + further) if further else ""


def kernel(
    name: str, rounding: str, quantizer: Rule, resolver: str, delegate: Any = None
) -> Kernel:
    if not model.LIBRARY.exists():
        raise ImportError("quantcheck was built without TFLite files; see docs/building.md")
    return Kernel(
        name=f"tflite/{name}",
        select=lambda p: select(p, quantizer, resolver),
        prepare=lambda p: prepare(p, resolver, delegate),
        run=run,
        rounding=rounding,
        narrow_weights=True,
        runs_models="tflite",
        slow_calls=True,
        version=version(),
        formats=FORMATS,
        domain=domain_of(FURTHER_OPERATORS),
        accuracy="; ".join(ACCURACY.get(name, ())),
    )


def kernels(will_run: bool) -> list[Kernel]:
    if will_run:
        model.writer()
    return [
        kernel("reference", "fixed-double", reference_quantizer, REFERENCE),
        kernel("optimized", "fixed-any", optimized_quantizer, OPTIMIZED),
        kernel("xnnpack", "f32-half-even", lambda _, __: "row-asymmetric", WITH_XNNPACK),
    ]


def delegate_options() -> dict[str, str]:
    text = os.environ.get("QUANTCHECK_DELEGATE_OPTIONS", "")
    pairs = [item.partition(":") for item in text.split(";") if item.strip()]
    for key, colon, _ in pairs:
        if not colon:
            raise ValueError(f"QUANTCHECK_DELEGATE_OPTIONS: '{key}' is not KEY:VALUE")
    return {key.strip(): value.strip() for key, _, value in pairs}


def load_delegate(path: str) -> Any:
    options = delegate_options()
    try:
        return lite().load_delegate(path, options)
    except ValueError as error:
        raise RuntimeError(f"the delegate does not start: {error}") from None


def delegated(path: str) -> Kernel:
    delegate = load_delegate(path)
    name = Path(path).name.split(".")[0].removeprefix("lib")
    rounding = os.environ.get("QUANTCHECK_DELEGATE_ROUNDING") or "unspecified"
    own = os.environ.get("QUANTCHECK_DELEGATE_QUANTIZER")
    result = kernel(f"delegate/{name}", rounding, reference_quantizer, OPTIMIZED, delegate)
    # A delegate gets the further operators only on request, as any other kernel does.
    further = os.environ.get("QUANTCHECK_DELEGATE_OPERATORS", "").replace(",", " ").split()
    result.domain = domain_of(FURTHER_OPERATORS if further == ["all"] else further)
    result.accuracy = os.environ.get("QUANTCHECK_DELEGATE_ACCURACY", "")
    # A delegate cannot say how it quantizes, and a wrong guess would fail a correct delegate.
    if not own:
        return replace(result, formats=Formats())
    if own == "reference":
        return result
    return replace(
        result,
        select=lambda p: select(p, lambda _, __: own, OPTIMIZED),
        formats=replace(result.formats, quantizers=own),
    )
