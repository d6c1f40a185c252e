"""Which problems TFLite's operators take, and each as a model of one operator."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np

from quantcheck import Problem, Tensor, Unsupported

# The operator's code, and the code of its options.
CODES = {
    "BATCH_MATMUL": (126, 101),
    "CONCATENATION": (2, 10),
    "CONV_2D": (3, 1),
    "DEPTHWISE_CONV_2D": (4, 2),
    "FULLY_CONNECTED": (9, 8),
    "TRANSPOSE_CONV": (67, 49),
}
# The first release that runs each version that the converter gives an 8-bit operator.
RELEASES = {
    "BATCH_MATMUL": {2: "2.3.0"},
    "CONCATENATION": {1: "1.5.0", 2: "1.14.0"},
    "CONV_2D": {1: "1.5.0", 3: "1.14.0", 6: "2.9.0"},
    "DEPTHWISE_CONV_2D": {1: "1.5.0", 2: "1.12.0", 3: "1.14.0"},
    "FULLY_CONNECTED": {1: "1.5.0", 4: "1.14.0", 5: "2.0.0", 6: "2.1.0"},
    "TRANSPOSE_CONV": {1: "1.9.0", 2: "2.2.0", 3: "2.3.0", 4: "2.13.0"},
}
TYPES = {np.dtype("int32"): 2, np.dtype("uint8"): 3, np.dtype("int8"): 9}
SAME, VALID = 0, 1
# The fused activations and their real ranges, in the order of their codes.
ACTIVATIONS = ("none", "relu", "relu_n1_to_1", "relu6")
RANGES = ((-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6))


def padding_of(p: Problem) -> int | None:
    """TFLite has no explicit pads. Those past the last window do not matter."""
    assert p.weights
    if p.padding == "same_upper":
        return SAME
    wide, narrow = p.inputs[0].shape[1:3], p.output.shape[1:3]
    if p.op == "conv_transpose":
        wide, narrow = narrow, wide
    same = valid = True
    for i, stride in enumerate(p.strides):
        span = (p.weights.shape[i + 1] - 1) * p.dilations[i] + 1
        total = max((narrow[i] - 1) * stride + span - wide[i], 0)
        same &= narrow[i] == -(-wide[i] // stride) and p.pads_begin[i] == total // 2
        valid &= narrow[i] == (wide[i] - span) // stride + 1 and p.pads_begin[i] == 0
    return VALID if valid else SAME if same else None


def is_row_major(tensor: Tensor) -> bool:
    step = 1
    for size, stride in zip(tensor.shape[::-1], tensor.strides[::-1], strict=True):
        if size > 1 and stride != step:
            return False
        step *= size
    return True


def is_models_layer(p: Problem) -> bool:
    return p.model_version > 0 and p.model_operator in CODES


def follows_specification(p: Problem) -> bool:
    assert p.weights
    if p.model_operator == "BATCH_MATMUL" and (
        p.output.dtype != np.int8 or len(p.weights.scale) > 1
    ):
        return False
    return not any(p.weights.zero_point) if p.output.dtype == np.int8 else len(p.weights.scale) == 1


def operator_for(p: Problem) -> str | None:
    """By the operators' own checks, and but for a model's layer, the quantization specification."""
    dtype = p.output.dtype
    if dtype.itemsize != 1 or any(x.dtype != dtype for x in p.inputs):
        return None
    if p.weights is None:
        limits = np.iinfo(dtype)
        unclamped = (p.output_min, p.output_max) == (limits.min, limits.max)
        return "CONCATENATION" if unclamped and all(map(is_row_major, p.inputs)) else None
    if p.weights.dtype != dtype or (p.bias and p.bias.dtype != np.int32):
        return None
    if not is_models_layer(p) and not follows_specification(p):
        return None
    named = p.model_operator if p.model_operator in CODES else None
    if p.op == "fully_connected":
        return named or "FULLY_CONNECTED"
    if p.layout != "NHWC" or len(p.strides) != 2 or padding_of(p) is None:
        return None
    if p.op == "conv_transpose":
        return "TRANSPOSE_CONV" if p.groups == 1 and p.dilations == (1, 1) else None
    return named or ("DEPTHWISE_CONV_2D" if p.groups > 1 and p.weights.shape[3] == 1 else "CONV_2D")


def bounds_in_steps(p: Problem, code: int) -> list[float]:
    with np.errstate(over="ignore"):
        return [float(np.float32(real / p.output.scale[0])) for real in RANGES[code]]


def clamp_of(p: Problem, code: int, nudge: float = 0) -> tuple[float, ...]:
    limits = np.iinfo(p.output.dtype)
    steps = np.array(bounds_in_steps(p, code)) + nudge
    rounded = np.copysign(np.floor(abs(steps) + 0.5), steps)
    return tuple(np.clip(rounded + p.output.zero_point[0], limits.min, limits.max))


def activation_of(p: Problem) -> int:
    if p.activation != "none":
        code = ACTIVATIONS.index(p.activation)
        if 2**31 - 256 < bounds_in_steps(p, code)[1] < np.inf:
            raise Unsupported("TFLite refuses an activation whose bound leaves int32")
        return code
    for code in range(len(RANGES)):
        if clamp_of(p, code) == (p.output_min, p.output_max):
            return code
    raise Unsupported("the clamp is none of TFLite's fused activations")


def depends_on_a_tie(p: Problem) -> bool:
    """Whether an activation stands for an unnamed clamp only by TFLite's own way of rounding."""
    if p.weights is None or p.activation != "none":
        return False
    code = activation_of(p)
    return code > 1 and clamp_of(p, code, -(2**-14)) != clamp_of(p, code, 2**-14)


def version_of(p: Problem, name: str) -> int:
    """The model's own, or else the one that the converter writes."""
    if is_models_layer(p):
        return p.model_version
    signed = p.output.dtype == np.int8
    if name == "CONV_2D":
        return 6 if p.groups > 1 else 3 if signed else 1
    if name == "DEPTHWISE_CONV_2D":
        return 3 if signed else 2 if p.dilations != (1, 1) else 1
    if name == "FULLY_CONNECTED":
        return 5 if len(p.output.shape) != 2 else 4 if signed else 1
    if name == "TRANSPOSE_CONV" and (activation_of(p) or p.bias):
        return 4 if activation_of(p) else 3
    return 2 if signed else 1


class Writer:
    """Tensor 0 is the output, and the inputs follow it."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.builder = flatbuffers.Builder(2048)
        self.builder.ForceDefaults(True)
        self.tensors: list[int] = []
        self.buffers = [self.table()]

    def table(self, *fields: tuple[str, int] | None) -> int:
        """Takes the type and the value of each field, in the order of their ids."""
        self.builder.StartObject(len(fields))
        for slot, field in enumerate(fields):
            if field:
                getattr(self.builder, f"Prepend{field[0]}Slot")(slot, field[1], 0)
        return int(self.builder.EndObject())

    def numbers(self, values: Any, dtype: str) -> tuple[str, int]:
        return "UOffsetTRelative", self.builder.CreateNumpyVector(np.asarray(values, dtype))

    def tables(self, offsets: Sequence[int]) -> tuple[str, int]:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return "UOffsetTRelative", self.builder.EndVector()

    def tensor(self, like: Any, scale: Any = (), zero_point: Any = (), axis: int = 0) -> int:
        """An array becomes a constant."""
        buffer = 0
        if isinstance(like, np.ndarray):
            self.builder.Prep(16, like.nbytes)
            self.buffers.append(self.table(self.numbers(like.ravel().view("u1"), "u1")))
            buffer = len(self.buffers) - 1
        quantization = None
        if len(scale) > 0:
            scales, zeros = self.numbers(scale, "<f4"), self.numbers(zero_point, "<i8")
            # XNNPACK's delegate passes over a uint8 tensor that names an axis.
            named = "Int32", axis if len(scale) > 1 else 0
            table = self.table(None, None, scales, zeros, None, None, named)
            quantization = "UOffsetTRelative", table
        shape, dtype = self.numbers(like.shape, "<i4"), ("Int8", TYPES[like.dtype])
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
        release = RELEASES[name].get(self.version, "").encode().ljust(16, b"\0")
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
    channels = p.weights.shape[0]
    scale, zero_point = np.array(p.weights.scale), np.array(p.weights.zero_point)
    if len(scale) > 1:
        scale, zero_point = (np.repeat(v, channels // len(v)) for v in (scale, zero_point))
    if name == "DEPTHWISE_CONV_2D":
        operands = [writer.tensor(p.weights.data.transpose(3, 1, 2, 0), scale, zero_point, 3)]
    elif name == "BATCH_MATMUL":
        operands = [writer.tensor(p.weights.data.T, scale, zero_point, 1)]
    else:
        operands = [writer.tensor(p.weights.data, scale, zero_point)]
    # The convs require a bias, and the converter gives them zeros.
    if p.bias or p.op == "conv":
        bias = p.bias.data if p.bias else np.zeros(channels, np.int32)
        operands.append(writer.tensor(bias, scale * p.inputs[0].scale[0], zero_point * 0))
    return operands


def build(p: Problem) -> bytes:
    name = operator_for(p)
    assert name
    writer = Writer(version_of(p, name))
    tensors = [writer.tensor(t, t.scale, t.zero_point) for t in (p.output, *p.inputs)]
    inputs = tensors[1:]
    if p.weights is None:
        parameters = {(t.scale, t.zero_point) for t in (p.output, *p.inputs)}
        if p.output.dtype == np.int8 and len(parameters) > 1 and not is_models_layer(p):
            raise Unsupported("an int8 concat needs equal scales and zero points")
        return writer.finish(name, inputs, inputs, writer.table(("Int32", p.axis)))
    activation = "Int8", activation_of(p)
    operands = inputs + add_constants(writer, p, name)
    if name == "BATCH_MATMUL":
        return writer.finish(name, inputs, operands, writer.table())
    if name == "FULLY_CONNECTED":
        keep_dimensions = "Bool", len(p.output.shape) != 2
        options = writer.table(activation, None, keep_dimensions)
        return writer.finish(name, inputs, (operands + [-1])[:3], options)
    window = [("Int8", padding_of(p) or SAME), *(("Int32", s) for s in p.strides[::-1])]
    dilations = [("Int32", d) for d in p.dilations[::-1]]
    if name == "DEPTHWISE_CONV_2D":
        window.append(("Int32", p.weights.shape[0] // p.groups))
    if name == "TRANSPOSE_CONV":
        shape = writer.tensor(np.array(p.output.shape, np.int32))
        operands, dilations = [shape, operands[1], operands[0], *operands[2:]], []
    return writer.finish(name, inputs, operands, writer.table(*window, activation, *dilations))
