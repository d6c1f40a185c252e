"""Which problems TFLite's operators take, and with which options and version."""

import numpy as np

from quantcheck import Formats, Problem, Tensor, Unsupported

FORMATS = Formats(
    inputs=("u8", "s8", "s16", "f32"),
    weights=("u8", "s8", "s4"),
    biases=("s32", "s64", "f32"),
    outputs=("u8", "s8", "s16", "f32"),
    scales=("f32", "f16"),
    quantizers=("row-symmetric", "row-asymmetric"),
    blocks=True,
)
# By the type of the input, which is the output's too.
WEIGHTS = {"u8": ("u8",), "s8": ("s8", "s4"), "s16": ("s8", "s4"), "f32": ("s8", "s4")}
BIASES = {"u8": ("s32",), "s8": ("s32",), "s16": ("s64", "s32"), "f32": ("f32",)}
# The operator's code, and the code of its options.
CODES = {
    "BATCH_MATMUL": (126, 101),
    "CONCATENATION": (2, 10),
    "CONV_2D": (3, 1),
    "DEPTHWISE_CONV_2D": (4, 2),
    "FULLY_CONNECTED": (9, 8),
    "TRANSPOSE_CONV": (67, 49),
}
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


def bias_type(p: Problem) -> str:
    return p.bias.type if p.bias else BIASES[p.output.type][0]


def follows_specification(p: Problem, name: str) -> bool:
    assert p.weights
    if name == "BATCH_MATMUL" and p.output.type != "f32" and len(p.weights.scale) > 1:
        return False
    # TensorFlow 2.19 has blocks in its schema alone, and no transposed conv for 4 bits.
    if p.weights.block or (name == "TRANSPOSE_CONV" and p.weights.type == "s4"):
        return False
    return len(p.weights.scale) == 1 if p.output.type == "u8" else not any(p.weights.zero_point)


def passes_checks(p: Problem, name: str) -> bool:
    """Those that each operator makes as it is prepared or run."""
    assert p.weights
    x, w = p.inputs[0], p.weights
    if w.block:
        is_whole = w.shape[1] % w.block == 0 and not any(w.zero_point)
        types = x.type, w.type, w.scale_type
        return name == "FULLY_CONNECTED" and types == ("f32", "s4", "f16") and is_whole
    if name == "BATCH_MATMUL":
        return x.type != "s16" and w.type == "s8"
    if x.type == "s16":
        return x.zero_point == (0,) and (name != "DEPTHWISE_CONV_2D" or bias_type(p) == "s64")
    if x.type == "f32" and name != "FULLY_CONNECTED":
        return x.shape[0] > 0 and (name != "DEPTHWISE_CONV_2D" or w.type == "s8")
    return True


def operator_of_shape(p: Problem) -> str | None:
    assert p.weights
    named = p.model_operator if p.model_operator in CODES else None
    if p.op == "fully_connected":
        return named or "FULLY_CONNECTED"
    if p.layout != "NHWC" or len(p.strides) != 2 or padding_of(p) is None:
        return None
    if p.op == "conv_transpose":
        return "TRANSPOSE_CONV" if p.groups == 1 and p.dilations == (1, 1) else None
    return named or ("DEPTHWISE_CONV_2D" if p.groups > 1 and p.weights.shape[3] == 1 else "CONV_2D")


def operator_for(p: Problem) -> str | None:
    """By the operators' own checks, and but for a model's layer, the quantization specification."""
    kind = p.output.type
    if kind not in WEIGHTS or any(x.type != kind for x in p.inputs):
        return None
    if p.weights is None:
        limits = np.iinfo(p.output.dtype)
        unclamped = (p.output_min, p.output_max) == (limits.min, limits.max)
        return "CONCATENATION" if unclamped and all(map(is_row_major, p.inputs)) else None
    if p.weights.type not in WEIGHTS[kind] or bias_type(p) not in BIASES[kind]:
        return None
    name = operator_of_shape(p)
    if not name or not passes_checks(p, name):
        return None
    return name if is_models_layer(p) or follows_specification(p, name) else None


def has_one_scale(p: Problem) -> bool:
    """A hybrid conv compares the scales themselves."""
    assert p.weights
    return len(set(p.weights.scale)) == 1


def reference_quantizer(p: Problem, name: str) -> str:
    """Only the matrix products have asymmetric_quantize_inputs, which follows the problem."""
    assert p.weights
    if name in ("FULLY_CONNECTED", "BATCH_MATMUL") and not p.weights.block:
        return p.quantizer
    is_symmetric = name == "CONV_2D" and p.groups == 1 and has_one_scale(p)
    return "row-symmetric" if is_symmetric else "row-asymmetric"


def optimized_quantizer(p: Problem, name: str) -> str:
    """The FC's code for 4 bits ignores asymmetric_quantize_inputs."""
    assert p.weights
    if name == "FULLY_CONNECTED" and p.weights.type == "s4" and not p.weights.block:
        channels, depth = p.weights.shape
        if channels >= 4 and depth >= 32 and depth % 2 == 0:
            return "row-symmetric"
    return reference_quantizer(p, name)


def bounds_in_steps(p: Problem, code: int) -> list[float]:
    with np.errstate(over="ignore"):
        return [float(np.float32(real / p.output.scale[0])) for real in RANGES[code]]


def clamp_of(p: Problem, code: int, nudge: float = 0) -> tuple[float, ...]:
    limits = np.iinfo(p.output.dtype)
    steps = np.array(bounds_in_steps(p, code)) + nudge
    rounded = np.copysign(np.floor(abs(steps) + 0.5), steps)
    return tuple(np.clip(rounded + p.output.zero_point[0], limits.min, limits.max))


def activation_of(p: Problem) -> int:
    if p.output.type == "f32":
        if p.clamp not in RANGES:
            raise Unsupported("the clamp is none of TFLite's fused activations")
        return RANGES.index(p.clamp)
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
    if p.weights is None or p.activation != "none" or p.output.type == "f32":
        return False
    code = activation_of(p)
    return code > 1 and clamp_of(p, code, -(2**-14)) != clamp_of(p, code, 2**-14)


def fully_connected_version(p: Problem) -> int:
    assert p.weights
    types = p.output.type, p.weights.type
    if types[0] == "s16":
        return 13 if types[1] == "s4" else 11
    if types == ("f32", "s8") and len(p.weights.scale) > 1:
        return 12
    if len(p.output.shape) != 2:
        return 5
    if types == ("f32", "s8"):
        return 9 if p.quantizer == "row-asymmetric" else 3
    return {("s8", "s8"): 4, ("s8", "s4"): 10}.get(types, 1)


def version_of(p: Problem, name: str) -> int:
    """The model's own, or else the one that the converter writes."""
    if is_models_layer(p):
        return p.model_version
    kind = p.output.type
    if p.weights is None:
        return 2 if kind == "s8" else 1
    if name == "FULLY_CONNECTED":
        return fully_connected_version(p)
    if name == "BATCH_MATMUL":
        return 2 if kind == "s8" else 4 if p.quantizer == "row-asymmetric" else 1
    if name == "TRANSPOSE_CONV":
        if kind == "s16":
            return 5
        return 4 if activation_of(p) else 3 if p.bias else 1 if kind == "u8" else 2
    per_channel, signed = len(p.weights.scale) > 1, 7 if p.weights.type == "s4" else 3
    if name == "DEPTHWISE_CONV_2D":
        unsigned = 2 if p.dilations != (1, 1) else 1
        return {"u8": unsigned, "s8": signed, "s16": 5, "f32": 6 if per_channel else 4}[kind]
    if p.groups > 1 and kind != "s16":
        return 6
    return {"u8": 1, "s8": signed, "s16": 8, "f32": 5 if per_channel else 2}[kind]
