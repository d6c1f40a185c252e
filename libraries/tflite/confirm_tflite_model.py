"""Builds a model of one operator and runs it, for the confirmations of TFLite's known bugs.

The models are built with TensorFlow's own schema classes, and not with quantcheck's writer.
Importing all of TensorFlow takes seconds, so only those classes and the interpreter are loaded.
"""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np

WITH_XNNPACK, REFERENCE, OPTIMIZED = 1, 2, 3
Output = tuple[list[int], float, int]  # These are the shape, the scale and the zero point.
Result = tuple[Any, Any]


def load(name: str) -> Any:
    package = importlib.util.find_spec("tensorflow")
    assert package and package.origin
    path = Path(package.origin).parent / "lite/python" / name
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


schema = load("schema_py_generated.py")
wrapper = load("interpreter_wrapper/_pywrap_tensorflow_interpreter_wrapper.so")


def make(table: str, **fields: Any) -> Any:
    result = getattr(schema, table + "T")()
    vars(result).update(fields)
    return result


@dataclass
class Weights:
    """Holds codes that need another scale than 1, or that have 4 bits."""

    codes: Any
    bits: int = 8
    scales: tuple[float, ...] = (1.0,)
    axis: int = 0
    block_scales: int | None = None  # This operand has a scale for each block of 32.


def quantization_of(weights: Weights) -> Any:
    if weights.block_scales is None:
        scales, axis = list(weights.scales), weights.axis
        zeros = [0] * len(scales)
        return make(
            "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=axis
        )
    blocks = make("BlockwiseQuantization", scales=weights.block_scales, zeroPoints=-1, blockSize=32)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    return make("QuantizationParameters", detailsType=kind, details=blocks)


def invoke(
    resolver: int,
    operator: str,
    options: Any,
    operands: list[Any],
    output: Output,
    fed: int = 0,
    unused: int = 0,
    output_type: type | None = None,
    threads: int = 1,
) -> Any:
    """Operands have scale 1 and zero point 0, and all but number `fed` are constants.

    The operator does not get the last `unused` of them. By default, the output has the type of
    the operand that is fed. This returns the interpreter, whose last tensor is the output.
    """
    shape, scale, zero_point = output
    x = operands[fed].codes if isinstance(operands[fed], Weights) else operands[fed]
    tensors, buffers = [], [make("Buffer")]
    for i, operand in enumerate([*operands, np.zeros(shape, output_type or x.dtype)]):
        is_output = i == len(operands)
        weights = operand if isinstance(operand, Weights) else Weights(operand)
        values, parameters = weights.codes, quantization_of(weights)
        if is_output:
            parameters.scale, parameters.zeroPoint = [scale], [zero_point]
        data = np.frombuffer(values.tobytes(), np.uint8)
        kind = getattr(schema.TensorType, values.dtype.name.upper())
        if weights.bits == 4:
            data, kind = data[::2] & 15 | data[1::2] << 4, schema.TensorType.INT4
        buffers.append(make("Buffer", data=None if is_output or i == fed else data))
        tensors.append(make("Tensor", shape=values.shape, type=kind, buffer=i + 1))
        tensors[-1].quantization = None if values.dtype.kind == "f" else parameters
    last = len(operands)
    inputs = list(range(last - unused))
    node = make("Operator", inputs=inputs, outputs=[last], builtinOptions=options)
    if options is not None:
        node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
    code = getattr(schema.BuiltinOperator, operator)
    graph = make("SubGraph", tensors=tensors, inputs=[fed], outputs=[last], operators=[node])
    codes = [make("OperatorCode", deprecatedBuiltinCode=min(code, 127), builtinCode=code)]
    model = make("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    content = bytes(builder.Output())
    interpreter = wrapper.CreateWrapperFromBuffer(content, resolver, [], [], False, False, 1, False)
    interpreter.SetNumThreads(threads)
    interpreter.AllocateTensors()
    if x.size > 0:
        interpreter.SetTensor(fed, x)
    interpreter.Invoke()
    return interpreter


def run(
    resolver: int, operator: str, options: Any, operands: list[Any], output: Output, **more: Any
) -> Any:
    """Takes the arguments of invoke(), and returns the output's values."""
    interpreter = invoke(resolver, operator, options, operands, output, **more)
    return np.zeros(0) if 0 in output[0] else interpreter.GetTensor(len(operands))
