"""Replaces the helpers of Caffe2's dnnlowp_test_utils.py.

The names, arguments and ranges are Caffe2's. The generators take the same numbers from NumPy's
global random state, and so give the same arrays for the same seed. Every scale is 1, so X - X_min
is the u8 operand of vpmaddubsw, and W - W_min - 128 is its s8 operand.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

import quantcheck._native as native
from quantcheck._arguments import as_array, as_doubles, as_integer, wrong_type

__all__ = [
    "avoid_vpmaddubsw_overflow",
    "avoid_vpmaddubsw_overflow_fc",
    "check_quantized_results_close",
    "generate_conv_inputs",
    "generate_convnd_inputs",
]

Sizes = Sequence[int]


def check_quantized_results_close(
    outputs: Sequence[Any], ref: Any = None, symmetric: bool = False, atol_scale: float = 0.53
) -> None:
    """Compares the first item of each output with that of outputs[0].

    The tolerance is `atol_scale` steps of an 8-bit range that is fitted to `ref`, or to outputs[0].
    """
    __tracebackhide__ = True
    if len(outputs) == 0:
        raise ValueError("outputs: is empty")
    expected, *others = (as_array(f"outputs[{i}][0]", one[0])[0] for i, one in enumerate(outputs))
    fitted_to = expected if ref is None else as_array("ref", ref)[0]
    step = native.fitted_step(as_doubles(fitted_to), bool(symmetric))
    for got in others if fitted_to.size else ():
        np.testing.assert_allclose(got, expected, rtol=0, atol=atol_scale * step)


def _sizes(name: str, values: Any, least: int) -> tuple[int, ...]:
    if not isinstance(values, Sequence | np.ndarray):
        raise wrong_type(name, values, "a tuple of ints")
    return tuple(as_integer(name, value, least) for value in values)


def _windows(strides: Sizes, dilations: Sizes, pads: Sizes) -> list[list[int]]:
    parts = (
        _sizes("strides", strides, 1),
        _sizes("dilations", dilations, 1),
        _sizes("pads", pads, 0),
    )
    return [list(window) for window in zip(*parts, strict=True)]


def _leading_part(name: str, array: Any, shape: tuple[int, ...]) -> Any:
    part = array[tuple(slice(size) for size in shape[: array.ndim])]
    if part.shape != shape:
        raise ValueError(f"{name}: has the shape {array.shape}, and the sizes given need {shape}")
    return part


def _repair(X: Any, X_min: Any, W: Any, W_min: Any, groups: int, windows: list[list[int]]) -> None:
    has_padding = any(pad for _, _, pad in windows)
    if has_padding and -X_min not in range(256):
        raise ValueError(f"X_min: is {X_min}, so the padding's 0 is no value of X")
    padding = int(-X_min) if has_padding else 0
    middle = np.float64(128) + W_min
    x, w = as_doubles(X) - X_min, as_doubles(W) - middle
    W[...] = native.repair_in_order(x, w, padding, groups, windows) + middle


def _repair_users(
    X: Any, X_min: float, W: Any, W_min: float, shapes: Sequence[Sizes], windows: list[list[int]]
) -> None:
    x = _leading_part("X", as_array("X", X)[0], tuple(shapes[0]))
    if not isinstance(W, np.ndarray):
        raise wrong_type("W", W, "a NumPy array")
    if not W.flags.writeable:
        raise ValueError("W: is read-only, and is to be repaired in place")
    w = _leading_part("W", W, tuple(shapes[1]))
    if x.size and w.size:
        _repair(x, float(as_array("X_min", X_min)[0]), w, as_array("W_min", W_min)[0], 1, windows)


def avoid_vpmaddubsw_overflow_fc(
    batch_size: int,
    input_channels: int,
    output_channels: int,
    X: Any,
    X_min: float,
    X_max: float,
    W: Any,
    W_min: float,
    W_max: float,
) -> None:
    """Changes W in place, so that products 2j and 2j + 1 of every sum fit int16 together."""
    depth = as_integer("input_channels", input_channels, 0)
    shapes = (
        (as_integer("batch_size", batch_size, 0), depth),
        (as_integer("output_channels", output_channels, 0), depth),
    )
    _repair_users(X, X_min, W, W_min, shapes, [])


def avoid_vpmaddubsw_overflow(
    strides: Sizes,
    pads: Sizes,
    kernels: Sizes,
    dilations: Sizes,
    sizes: Sizes,
    input_channels: int,
    output_channels: int,
    batch_size: int,
    X: Any,
    X_min: float,
    X_max: float,
    W: Any,
    W_min: float,
    W_max: float,
) -> None:
    """Changes W in place, so that any two adjacent products of an NHWC conv fit int16 together."""
    image, window = _sizes("sizes", sizes, 1), _sizes("kernels", kernels, 1)
    if flaw := _find_wrong_rank(
        image, strides=strides, pads=pads, kernels=window, dilations=dilations
    ):
        raise ValueError(flaw)
    depth = as_integer("input_channels", input_channels, 0)
    shapes = (
        (as_integer("batch_size", batch_size, 0), *image, depth),
        (as_integer("output_channels", output_channels, 0), *window, depth),
    )
    _repair_users(X, X_min, W, W_min, shapes, _windows(strides, dilations, pads))


def _find_wrong_rank(image: Sizes, **lists: Sizes) -> str:
    if not 1 <= len(image) <= 3:
        return f"sizes: has {len(image)} entries, and a conv has 1 to 3 spatial axes"
    for name, values in lists.items():
        if len(_sizes(name, values, 0)) != len(image):
            return f"{name}: has {len(values)} entries, and sizes has {len(image)}"
    return ""


def _discard(reason: str) -> None:
    """Under Hypothesis the example is dropped, and anywhere else the arguments are wrong."""
    hypothesis = sys.modules.get("hypothesis")
    if hypothesis is not None and hypothesis.currently_in_test_context():
        hypothesis.reject()
    raise ValueError(reason)


def _draw(shape: Sizes, least: int, span: float) -> Any:
    return np.rint(np.random.rand(*shape) * span + least).astype(np.float32)


def _plant_lone_peak(plane: Any, window: Sizes, least: int) -> None:
    """Puts the greatest value in one channel's image, and the least wherever it can be paired.

    In a depthwise conv, the neighbours of a tap are the taps before and after it in row-major
    order. At the end of a row of the window, those lie at the other end of the adjacent row.
    """
    if plane.shape[0] < 3 or any(
        s < k + 2 for s, k in zip(plane.shape[1:], window[1:], strict=True)
    ):
        raise ValueError("sizes: a depthwise conv with groupwise quantization needs a larger image")
    peak = (1, *(k // 2 + 1 for k in window[1:]))
    plane[peak] = least + 255
    for axis, middle in enumerate(peak):
        later = window[axis + 1 :]
        plane[(*peak[:axis], middle - 1, *(k + 1 for k in later))] = least
        plane[(*peak[:axis], middle + 1, *(0 for _ in later))] = least


def generate_convnd_inputs(
    strides: Sizes,
    pads: Sizes,
    kernels: Sizes,
    dilations: Sizes,
    sizes: Sizes,
    group: int,
    input_channels_per_group: int,
    output_channels_per_group: int,
    batch_size: int,
    order: str,
    groupwise_quantization: bool = False,
    preserve_activation_sparsity: bool = False,
    preserve_weight_sparsity: bool = False,
) -> tuple[Any, Any, Any]:
    """Returns X, W and b as float32. X and W span their whole ranges, and no pair overflows."""
    image, window = _sizes("sizes", sizes, 0), _sizes("kernels", kernels, 1)
    if flaw := _find_wrong_rank(
        image, strides=strides, pads=pads, kernels=window, dilations=dilations
    ):
        _discard(flaw)
    windows = _windows(strides, dilations, pads)
    if any(s <= w[1] * (k - 1) for s, k, w in zip(image, window, windows, strict=True)):
        _discard(f"sizes: {image} is smaller than the dilated kernel")
    groups, batch = as_integer("group", group, 1), as_integer("batch_size", batch_size, 0)
    fewest = 1 if groups > 1 else 2
    inputs = as_integer("input_channels_per_group", input_channels_per_group, fewest)
    outputs = as_integer("output_channels_per_group", output_channels_per_group, fewest)
    if order not in ("NHWC", "NCHW"):
        raise ValueError(f"order: is {order!r}, not 'NHWC' or 'NCHW'")
    # Each group then needs both extremes in a single filter.
    shares_filter = groupwise_quantization and outputs == 1
    if shares_filter and inputs > 1:
        raise ValueError("output_channels_per_group: groupwise quantization needs at least 2")
    if shares_filter and window[0] < 2:
        raise ValueError("kernels: a depthwise conv with groupwise quantization needs at least 2")

    # The extreme weights must survive the repair, so they meet only small inputs.
    X_min = 0 if preserve_activation_sparsity else -77
    X = _draw((batch, *image, groups * inputs), X_min, 127.5 if shares_filter else 255)
    if shares_filter and batch > 0 and not preserve_activation_sparsity:
        _plant_lone_peak(X[0, ..., 0], window, X_min)
    else:
        X[..., 0] = X_min
        X.reshape(-1)[1:2] = X_min + 255

    least, greatest = (-128, 100) if preserve_weight_sparsity else (-100, 155)
    W = _draw((groups * outputs, *window, inputs), least, greatest - least)
    # Each row of this view is a set of weights that shares its quantization.
    sets = W.reshape(groups if groupwise_quantization else 1, -1)
    sets[:, 0] = least
    sets[:, W[0, 0].size if shares_filter else W[0].size] = greatest
    W_min: Any = least
    if groupwise_quantization and not preserve_weight_sparsity:
        shifts = np.arange(groups).repeat(outputs).reshape(-1, *[1] * (W.ndim - 1))
        W += shifts
        W_min = least + shifts
    _repair(X, X_min, W, W_min, groups, windows)

    if order == "NCHW":
        X, W = np.moveaxis(X, -1, 1), np.moveaxis(W, -1, 1)
    return X, W, np.random.randn(groups * outputs).astype(np.float32)


def generate_conv_inputs(
    stride: int,
    pad: int,
    kernel: int,
    dilation: int,
    size: int,
    group: int,
    input_channels_per_group: int,
    output_channels_per_group: int,
    batch_size: int,
    order: str,
    groupwise_quantization: bool = False,
    preserve_activation_sparsity: bool = False,
    preserve_weight_sparsity: bool = False,
) -> tuple[Any, Any, Any]:
    """Does the same for a square 2D conv."""
    return generate_convnd_inputs(
        strides=(stride, stride),
        pads=(pad, pad),
        kernels=(kernel, kernel),
        dilations=(dilation, dilation),
        sizes=(size, size),
        group=group,
        input_channels_per_group=input_channels_per_group,
        output_channels_per_group=output_channels_per_group,
        batch_size=batch_size,
        order=order,
        groupwise_quantization=groupwise_quantization,
        preserve_activation_sparsity=preserve_activation_sparsity,
        preserve_weight_sparsity=preserve_weight_sparsity,
    )
