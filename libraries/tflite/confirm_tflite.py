"""Shows each known bug of TFLite with TFLite alone. libraries/confirmation.py runs the functions.

Those for the operators without weights are in confirm_tflite_operators.py.
"""

import os
from typing import Any

from confirmation import confirm

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import confirm_tflite_operators  # noqa: E402 (the setting above is read as NumPy loads)
import numpy as np  # noqa: E402
from confirm_tflite_model import (  # noqa: E402
    OPTIMIZED,
    REFERENCE,
    WITH_XNNPACK,
    Result,
    Weights,
    make,
    run,
    schema,
)


def bias_alone(resolver: int, bias: int, scale: float, zero_point: int) -> Any:
    zero = np.zeros([1, 1], np.int8)
    operands = [zero, zero, np.array([bias], np.int32)]
    options = make("FullyConnectedOptions")
    return run(resolver, "FULLY_CONNECTED", options, operands, ([1, 1], scale, zero_point))


def requantizer_overflow(cured: bool) -> Result:
    return bias_alone(REFERENCE, 2**27 if cured else 2**30, 0.25, 0), 127


def concat_requantizer_overflow(cured: bool) -> Result:
    output = [1], 2.0 ** (-20 if cured else -25), 0
    options = make("ConcatenationOptions")
    return run(REFERENCE, "CONCATENATION", options, [np.array([64], np.uint8)], output), 255


def depthwise_empty_batch(cured: bool) -> Result:
    x = np.ones([0, 1, 1, 2], np.int8)
    operands = [x, np.ones([1, 1, 1, 2], np.int8), np.zeros(2, np.int32)]
    options = make("DepthwiseConv2DOptions", strideW=1, strideH=1, depthMultiplier=1)
    resolver = REFERENCE if cured else OPTIMIZED
    return run(resolver, "DEPTHWISE_CONV_2D", options, operands, (x.shape, 1, 0)), 1


def depthwise_multiplier_wraps(cured: bool) -> Result:
    count = 2**15 - 1 if cured else 2**15
    operands = [
        np.full([1, 1, 1, 1], 7, np.int8),
        np.ones([1, 1, 1, count], np.int8),
        np.zeros(count, np.int32),
    ]
    options = make("DepthwiseConv2DOptions", strideW=1, strideH=1, depthMultiplier=count)
    return run(REFERENCE, "DEPTHWISE_CONV_2D", options, operands, ([1, 1, 1, count], 1, 0)), 7


def xnnpack_zero_point_overflow(cured: bool) -> Result:
    return bias_alone(WITH_XNNPACK, -(2**30) - 2**20, 0.5, 0 if cured else -1), -128


def xnnpack_stride_over_output(cured: bool) -> Result:
    shape = [1, 1, 1, 1]
    operands = [
        np.array(shape, np.int32),
        np.ones([1, 1, 3, 1], np.uint8),
        np.ones(shape, np.uint8),
    ]
    options = make("TransposeConvOptions", strideW=3, strideH=1)
    resolver = REFERENCE if cured else WITH_XNNPACK
    return run(resolver, "TRANSPOSE_CONV", options, operands, (shape, 1, 0), fed=2), 1


def xnnpack_negative_same_padding(cured: bool) -> Result:
    x = np.ones([1, 1 if cured else 2, 1, 1], np.uint8)
    operands = [x, np.ones([1, 1, 2, 1], np.uint8), np.zeros(1, np.int32)]
    options = make("Conv2DOptions", strideW=1, strideH=2)
    return run(WITH_XNNPACK, "CONV_2D", options, operands, ([1, 1, 1, 1], 1, 0)), 1


def hybrid_fc(resolver: int, weights: Weights, *extra: Any, asymmetric: bool = False) -> Any:
    """Runs the FC on one row of ones."""
    channels, depth = weights.codes.shape
    operands = [np.ones([1, depth], np.float32), weights, *extra]
    options = make("FullyConnectedOptions", asymmetricQuantizeInputs=asymmetric)
    output = [1, channels], 1, 0
    return run(resolver, "FULLY_CONNECTED", options, operands, output, unused=len(extra)).round()


def hybrid_row_sum_wraps(cured: bool) -> Result:
    weights = Weights(np.full([1, 2080], 127, np.int8))
    return hybrid_fc(REFERENCE, weights, asymmetric=not cured), 2080 * 127


def hybrid_int4_minus_8(cured: bool) -> Result:
    weights = Weights(np.full([4, 32], -8, np.int8), bits=4)
    return hybrid_fc(REFERENCE if cured else OPTIMIZED, weights), -8 * 32


def blocks_ignored(cured: bool) -> Result:
    weights = Weights(np.ones([1, 32], np.int8), bits=4, block_scales=None if cured else 2)
    return hybrid_fc(REFERENCE, weights, np.ones([1, 1], np.float16), asymmetric=True), 32


def depthwise(x: Any, weights: Weights, bias: type) -> Any:
    options = make("DepthwiseConv2DOptions", strideW=1, strideH=1, depthMultiplier=1)
    operands = [x, weights, np.zeros(x.shape[3], bias)]
    return run(REFERENCE, "DEPTHWISE_CONV_2D", options, operands, (x.shape, 1, 0)).round()


def hybrid_depthwise_one_scale(cured: bool) -> Result:
    codes = np.ones([1, 1, 1, 8], np.int8)
    weights = Weights(codes, scales=(1.0,) * 8, axis=3) if cured else Weights(codes)
    return depthwise(codes.astype(np.float32), weights, np.float32), 1


def depthwise_16x4_not_unpacked(cured: bool) -> Result:
    codes = np.ones([1, 1, 1, 2], np.int8)
    return depthwise(codes.astype(np.int16), Weights(codes, bits=8 if cured else 4), np.int64), 1


def hybrid_groups_one_scale(cured: bool) -> Result:
    scales = (1.0, 1.001 if cured else 1.0)
    weights = Weights(np.ones([2, 1, 1, 2], np.int8), scales=scales)
    operands = [np.ones([1, 1, 1, 4], np.float32), weights, np.zeros(2, np.float32)]
    options = make("Conv2DOptions", strideW=1, strideH=1)
    return run(REFERENCE, "CONV_2D", options, operands, ([1, 1, 1, 2], 1, 0)).round(), 2


def wide_fc(resolver: int, x: Any, weights: Any, bias: int | None, scale: float) -> Any:
    operands = [np.array([x], np.int16), np.array([weights], np.int8)]
    operands += [] if bias is None else [np.array([bias], np.int64)]
    options = make("FullyConnectedOptions", quantizedBiasType=schema.TensorType.INT64)
    return run(resolver, "FULLY_CONNECTED", options, operands, ([1, 1], scale, 0))


def int16_result_wraps(cured: bool) -> Result:
    return wide_fc(REFERENCE, [0], [0], 2**31 if cured else 2**32, 2), 32767


def int16_large_multiplier(cured: bool) -> Result:
    return wide_fc(REFERENCE, [0], [0], 4, 2.0 ** (-13 if cured else -15)), 32767


def int16_no_bias_sums_in_int32(cured: bool) -> Result:
    return wide_fc(OPTIMIZED, [2**14] * 2048, [64] * 2048, 0 if cured else None, 2**17), 2**14


if __name__ == "__main__":
    confirm(vars(confirm_tflite_operators) | globals(), wrong_if=(RuntimeError,))
