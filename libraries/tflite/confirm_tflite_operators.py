"""Shows the known bugs of TFLite's operators without weights. confirm_tflite.py runs these."""

from typing import Any

import numpy as np
from confirm_tflite_model import (
    OPTIMIZED,
    REFERENCE,
    WITH_XNNPACK,
    Result,
    Weights,
    invoke,
    make,
    run,
    schema,
)


def elementwise(resolver: int, name: str, x: Any, scale: float, zero_point: int = 0) -> Any:
    """Combines x with itself."""
    options = make(name + "Options")
    return run(resolver, name.upper(), options, [x, x], (x.shape, scale, zero_point))


def add_large_ratio_aborts(cured: bool) -> Result:
    scale = 2.0 ** (-18 if cured else -19)
    return elementwise(REFERENCE, "Add", np.zeros(1, np.int8), scale), 0


def sub_large_ratio_shift(cured: bool) -> Result:
    operands = [np.array([0], np.int8), np.array([1], np.int8)]
    output = [1], 2.0 ** (-18 if cured else -20), 0
    return run(REFERENCE, "SUB", make("SubOptions"), operands, output), -128


def add_narrows_to_int16(cured: bool) -> Result:
    resolver = REFERENCE if cured else OPTIMIZED
    return elementwise(resolver, "Add", np.full(8, 2, np.uint8), 2.0**-13), 255


def mul_zero_point_wraps(cured: bool) -> Result:
    zero_point = 0 if cured else 1
    return elementwise(OPTIMIZED, "Mul", np.full(8, 2, np.uint8), 2.0**-14, zero_point), 255


def operators_requantizer_overflow(cured: bool) -> Result:
    scale = 2.0 ** (-16 if cured else -18)
    return elementwise(REFERENCE, "Mul", np.full(1, 64, np.int8), scale), 127


def gelu_overflows_int32(cured: bool) -> Result:
    output = [1], 2.0 ** (-24 if cured else -26), 0
    return run(REFERENCE, "GELU", make("GeluOptions"), [np.full(1, 64, np.int8)], output), 127


def hard_swish_long_shift(cured: bool) -> Result:
    output = [1], 512 if cured else 513, 0
    options = make("HardSwishOptions")
    return run(REFERENCE, "HARD_SWISH", options, [np.zeros(1, np.uint8)], output), 0


def leaky_relu_int16_rounds_down(cured: bool) -> Result:
    x = np.full(15 if cured else 16, -1, np.int16)
    options = make("LeakyReluOptions", alpha=2.0625)
    return run(OPTIMIZED, "LEAKY_RELU", options, [x], (x.shape, 1, 0)), -2


def matmul_transposed_batches(cured: bool) -> Result:
    operands = [np.full([2, 1, 1], 3, np.int8), np.full([2 if cured else 1, 1, 1], 5, np.int8)]
    options = make("BatchMatMulOptions", adjX=True)
    return run(REFERENCE, "BATCH_MATMUL", options, operands, ([2, 1, 1], 1, 0)), 15


def matmul_int16_multiplier_flushed(cured: bool) -> Result:
    """The sum is 2^36."""
    operands = [np.full([1, 256], 2**14, np.int16), np.full([256, 1], 2**14, np.int16)]
    scale = 2 ** (32 if cured else 33)
    options = make("BatchMatMulOptions")
    return run(REFERENCE, "BATCH_MATMUL", options, operands, ([1, 1], scale, 0)), 2**36 // scale


def mean_ties_depend_on_threads(cured: bool) -> Result:
    """Every exact result is a tie, which the cure makes positive."""
    operands = [np.full([1, 1, 1, 16], 2 if cured else -2, np.int8), np.array([1, 2], np.int32)]
    options, output = make("ReducerOptions", keepDims=True), ([1, 1, 1, 16], 4, 0)
    one, two = (run(OPTIMIZED, "MEAN", options, operands, output, threads=n) for n in (1, 2))
    return two, one


def nearest_resize_step_drifts(cured: bool) -> Result:
    """Output 268 of 537 lies at 0.998, which is still in the first pixel."""
    operands = [np.array([0, 9], np.uint8).reshape(1, 1, 2, 1), np.array([1, 537], np.int32)]
    options = make("ResizeNearestNeighborOptions")
    resolver = REFERENCE if cured else OPTIMIZED
    result = run(resolver, "RESIZE_NEAREST_NEIGHBOR", options, operands, ([1, 1, 537, 1], 1, 0))
    return result[0, 0, 268], 0


def nearest_resize_step_wraps(cured: bool) -> Result:
    """The second row of the input is 9, so no other value belongs in the output's second row."""
    x = np.zeros([1, 2, 32767 if cured else 32768, 1], np.uint8)
    x[0, 1] = 9
    operands = [x, np.array([2, 2], np.int32)]
    options = make("ResizeNearestNeighborOptions")
    result = run(OPTIMIZED, "RESIZE_NEAREST_NEIGHBOR", options, operands, ([1, 2, 2, 1], 1, 0))
    return result[0, 1], 9


def quantize_overflows_int32(cured: bool) -> Result:
    x = np.array([2.0 ** (30 if cured else 31)], np.float32)
    options = make("QuantizeOptions")
    return run(REFERENCE, "QUANTIZE", options, [x], ([1], 1, 0), output_type=np.int8), 127


def resize_reads_past_row(cured: bool) -> Result:
    """The first row of the input is 0, so no other value belongs in the first row of the output."""
    width = 54 if cured else 55
    operands = [np.array([0, 100], np.int8).reshape(1, 2, 1, 1), np.array([2, width], np.int32)]
    options = make("ResizeBilinearOptions")
    return run(REFERENCE, "RESIZE_BILINEAR", options, operands, ([1, 2, width, 1], 1, 0))[0, 0], 0


def sigmoid_int16_rounds_its_scale(cured: bool) -> Result:
    """The result says whether the error is within two steps."""
    scale = (1.0008 if cured else 1.0006) / 4096
    x = Weights(np.full(1, 6000, np.int16), scales=(scale,))
    result = run(REFERENCE, "LOGISTIC", None, [x], ([1], 2.0**-15, 0))
    return abs(result - 32768 / (1 + np.exp(-6000 * scale))) <= 2, 1


def tanh_int16_input_wraps(cured: bool) -> Result:
    x = Weights(np.full(1, 21000 if cured else 22000, np.int16), scales=(8.0,))
    return run(REFERENCE, "TANH", None, [x], ([1], 2.0**-15, 0)), 32767


def softmax_long_row_aborts(cured: bool) -> Result:
    """Each probability is just over half a step in the shorter row, and half a step in the longer.

    The longer row may therefore round either way.
    """
    x = np.zeros([1, 511 if cured else 512], np.int8)
    options = make("SoftmaxOptions", beta=1.0)
    y = run(REFERENCE, "SOFTMAX", options, [x], (x.shape, 1 / 256, -128))
    return y.max() <= -127, True


def softmax_int16_difference_wraps(cured: bool) -> Result:
    x = np.array([32767, -1 if cured else -2], np.int16)
    options = make("SoftmaxOptions", beta=8.0)
    return run(REFERENCE, "SOFTMAX", options, [x], ([2], 2.0**-15, 0)) > 1000, [True, False]


def total(resolver: int, x: Any) -> Any:
    options = make("ReducerOptions", keepDims=True)
    return run(resolver, "SUM", options, [x, np.zeros(1, np.int32)], ([1], 1, 0))


def sum_int16_wraps(cured: bool) -> Result:
    return total(REFERENCE, np.array([32766, 1 if cured else 2], np.int16)), 32767


def sum_int8_read_as_uint8(cured: bool) -> Result:
    return total(OPTIMIZED if cured else REFERENCE, np.array([-1, 3], np.int8)), 2


def xnnpack_max_pool_empty_batch(cured: bool) -> Result:
    window = {"filterWidth": 2, "filterHeight": 1, "strideW": 1, "strideH": 1}
    options = make("Pool2DOptions", padding=schema.Padding.VALID, **window)
    operands, shape = [np.zeros([0, 3, 6, 1], np.uint8)], [0, 3, 5, 1]
    resolver = OPTIMIZED if cured else WITH_XNNPACK
    interpreter = invoke(resolver, "MAX_POOL_2D", options, operands, (shape, 1, 0))
    return interpreter.TensorSize(1, 0), shape
