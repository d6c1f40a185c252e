"""A quantized conv in NumPy. Put your own kernel in its place."""

from typing import Any

import numpy as np

import quantcheck as qc


def my_conv(case: qc.Case, tile: int = 8) -> Any:
    """Computes `tile` output channels at a time, for any layout, rank and number of groups."""
    assert case.weights is not None
    channel_axis = 1 if case.layout == "NCHW" else -1
    x = np.moveaxis(case.input.data, channel_axis, -1).astype(np.int64)
    w = np.moveaxis(case.weights.data, channel_axis, -1).astype(np.int64)
    channels, *window, depth = w.shape

    def for_each_channel(values: Any) -> Any:
        return np.repeat(values, channels // len(values))

    pads = [(0, 0), *zip(case.pads_begin, case.pads_end, strict=True), (0, 0)]
    x = np.pad(x, pads, constant_values=case.input.zero_point[0]) - case.input.zero_point[0]
    w = w.reshape(channels, -1, depth) - for_each_channel(case.weights.zero_point)[:, None, None]

    # This view has the axes: batch, output pixels..., input channel, taps...
    spans = [(k - 1) * d + 1 for k, d in zip(window, case.dilations, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(1, x.ndim - 1)))
    views = views[tuple(slice(None, None, step) for step in (1, *case.strides, 1, *case.dilations))]
    pixels = views.shape[: x.ndim - 1]
    patches = views.reshape(np.prod(pixels), case.groups, depth, w.shape[1])
    w = w.reshape(case.groups, -1, *w.shape[1:])
    tiles = [
        np.einsum("pgct,gotc->pgo", patches, w[:, first : first + tile])
        for first in range(0, w.shape[1], tile)
    ]
    sums = np.concatenate(tiles, axis=-1).reshape(*pixels, channels)
    unit = case.input.scale[0] * for_each_channel(case.weights.scale)
    return np.moveaxis(requantize(case, sums, unit), -1, channel_axis)


def requantize(case: qc.Case, sums: Any, unit: Any) -> Any:
    """`unit` is the real value of a sum of 1, for each channel."""
    bias, output = case.bias, case.output
    if bias is not None:
        sums = sums + (bias.data / unit if bias.type == "f32" else bias.data)
    if output.type == "f32":
        sums = sums * unit
    elif output.scale:
        sums = np.rint(sums * unit / output.scale[0]) + output.zero_point[0]
    return np.clip(sums, *case.clamp).astype(output.dtype)
