"""A problem as a TFLite model of one operator."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np

from quantcheck import Problem, Tensor, Unsupported, pack
from quantcheck_tflite.operators import (
    CODES,
    SAME,
    activation_of,
    bias_type,
    is_models_layer,
    operator_for,
    padding_of,
    version_of,
)

# The first release that runs each version, from 1 on.
RELEASES = {
    "BATCH_MATMUL": "2.3 2.3 2.4 2.5",
    "CONCATENATION": "1.5 1.14",
    "CONV_2D": "1.5 1.14 1.14 2.3 2.4 2.9 2.11 2.15",
    "DEPTHWISE_CONV_2D": "1.5 1.12 1.14 2.2 2.3 2.3 2.11",
    "FULLY_CONNECTED": "1.5 1.10 1.14 1.14 2.0 2.1 2.3 2.3 2.3 2.11 2.15 2.17 2.18",
    "TRANSPOSE_CONV": "1.9 2.2 2.3 2.13 2.15",
}
TYPES = {"f32": 0, "f16": 1, "s32": 2, "u8": 3, "s64": 4, "s16": 7, "s8": 9, "s4": 17}
BLOCKWISE = 2
Field = tuple[str, int]


class Writer:
    """Tensor 0 is the output, and the inputs follow it."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.builder = flatbuffers.Builder(2048)
        self.builder.ForceDefaults(True)
        self.tensors: list[int] = []
        self.buffers = [self.table()]

    def table(self, *fields: Field | None) -> int:
        """Takes the type and the value of each field, in the order of their ids."""
        self.builder.StartObject(len(fields))
        for slot, field in enumerate(fields):
            if field:
                getattr(self.builder, f"Prepend{field[0]}Slot")(slot, field[1], 0)
        return int(self.builder.EndObject())

    def numbers(self, values: Any, dtype: str) -> Field:
        return "UOffsetTRelative", self.builder.CreateNumpyVector(np.asarray(values, dtype))

    def tables(self, offsets: Sequence[int]) -> Field:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return "UOffsetTRelative", self.builder.EndVector()

    def affine(self, scale: Any, zero_point: Any, axis: int = 0) -> Field | None:
        if len(scale) == 0:
            return None
        scales, zeros = self.numbers(scale, "<f4"), self.numbers(zero_point, "<i8")
        # XNNPACK's delegate passes over a uint8 tensor that names an axis.
        named = "Int32", axis if len(scale) > 1 else 0
        return "UOffsetTRelative", self.table(None, None, scales, zeros, None, None, named)

    def blockwise(self, weights: Tensor) -> Field:
        scales = self.tensor(np.float16(weights.scale).reshape(weights.shape[0], -1), "f16")
        details = self.table(("Int32", scales), ("Int32", -1), ("Int32", weights.block))
        union = ("Uint8", BLOCKWISE), ("UOffsetTRelative", details)
        return "UOffsetTRelative", self.table(None, None, None, None, *union)

    def tensor(self, like: Any, kind: str, quantization: Field | None = None) -> int:
        """An array becomes a constant."""
        buffer = 0
        if isinstance(like, np.ndarray):
            data = pack(like.ravel(), 4) if kind == "s4" else like.ravel().view("u1")
            self.builder.Prep(16, data.nbytes)
            self.buffers.append(self.table(self.numbers(data, "u1")))
            buffer = len(self.buffers) - 1
        shape, dtype = self.numbers(like.shape, "<i4"), ("Int8", TYPES[kind])
        self.tensors.append(self.table(shape, dtype, ("Uint32", buffer), None, quantization))
        return len(self.tensors) - 1

    def finish(self, name: str, inputs: list[int], operands: list[int], options: int) -> bytes:
        code, options_code = CODES[name]
        outputs = self.numbers([0], "<i4")
        operator = self.table(
            None,
            self.numbers(operands, "<i4"),
            outputs,
            ("Uint8", options_code),
            ("UOffsetTRelative", options),
        )
        graph = self.table(
            self.tables(self.tensors), self.numbers(inputs, "<i4"), outputs, self.tables([operator])
        )
        codes = self.tables(
            [self.table(("Int8", code), None, ("Int32", self.version), ("Int32", code))]
        )
        releases = {i + 1: f"{number}.0" for i, number in enumerate(RELEASES[name].split())}
        release = releases.get(self.version, "").encode().ljust(16, b"\0")
        self.buffers.append(self.table(self.numbers(list(release), "u1")))
        key = "UOffsetTRelative", self.builder.CreateString("min_runtime_version")
        metadata = self.tables([self.table(key, ("Uint32", len(self.buffers) - 1))])
        model = self.table(
            ("Uint32", 3),
            codes,
            self.tables([graph]),
            None,
            self.tables(self.buffers),
            None,
            metadata,
        )
        self.builder.Finish(model, b"TFL3")
        return bytes(self.builder.Output())


def add_constants(writer: Writer, p: Problem, name: str) -> list[int]:
    assert p.weights
    w, channels = p.weights, p.weights.shape[0]
    scale, zero_point = np.array(w.scale), np.array(w.zero_point)
    if 1 < len(scale) < channels:
        scale, zero_point = (np.repeat(v, channels // len(v)) for v in (scale, zero_point))
    data, axis = w.data, 0
    if name == "DEPTHWISE_CONV_2D":
        data, axis = data.transpose(3, 1, 2, 0), 3
    elif name == "BATCH_MATMUL":
        data, axis = data.T, 1
    quantization = writer.blockwise(w) if w.block else writer.affine(scale, zero_point, axis)
    operands = [writer.tensor(data, w.type, quantization)]
    # The convs require a bias, and the converter gives them zeros.
    if p.bias or p.op == "conv":
        kind = bias_type(p)
        bias = p.bias.data if p.bias else np.zeros(channels, "i8" if kind == "s64" else "i4")
        unit = () if kind == "f32" else scale * p.inputs[0].scale[0]
        operands.append(writer.tensor(bias, kind, writer.affine(unit, zero_point * 0)))
    return operands


def build(p: Problem, newest_versions: dict[str, int] | None = None) -> bytes:
    name = operator_for(p)
    assert name
    if p.output.type == "s16" and p.output.zero_point != (0,):
        raise Unsupported("an int16 output needs a zero point of 0")
    version = version_of(p, name)
    writer = Writer(min(version, (newest_versions or {}).get(name, version)))
    tensors = [
        writer.tensor(t, t.type, writer.affine(t.scale, t.zero_point))
        for t in (p.output, *p.inputs)
    ]
    inputs = tensors[1:]
    if p.weights is None:
        parameters = {(t.scale, t.zero_point) for t in (p.output, *p.inputs)}
        if p.output.dtype == np.int8 and len(parameters) > 1 and not is_models_layer(p):
            raise Unsupported("an int8 concat needs equal scales and zero points")
        return writer.finish(name, inputs, inputs, writer.table(("Int32", p.axis)))
    activation = "Int8", activation_of(p)
    operands = inputs + add_constants(writer, p, name)
    asymmetric = ("Bool", p.quantizer == "row-asymmetric") if p.output.type == "f32" else None
    # Without quantized_bias_type, TFLite takes an int32 bias for int64.
    sums = ("Int8", TYPES[bias_type(p)]) if p.output.type == "s16" else None
    if name == "BATCH_MATMUL":
        return writer.finish(name, inputs, operands, writer.table(None, None, asymmetric))
    if name == "FULLY_CONNECTED":
        keep_dimensions = "Bool", len(p.output.shape) != 2
        options = writer.table(activation, None, keep_dimensions, asymmetric, sums)
        return writer.finish(name, inputs, (operands + [-1])[:3], options)
    window = [("Int8", padding_of(p) or SAME), *(("Int32", s) for s in p.strides[::-1])]
    dilations = [("Int32", d) for d in p.dilations[::-1]]
    if name == "DEPTHWISE_CONV_2D":
        window.append(("Int32", p.weights.shape[0] // p.groups))
        sums = None
    if name == "TRANSPOSE_CONV":
        shape = writer.tensor(np.array(p.output.shape, np.int32), "s32")
        operands, dilations = [shape, operands[1], operands[0], *operands[2:]], []
    options = writer.table(*window, activation, *dilations, sums)
    return writer.finish(name, inputs, operands, options)
