"""A quantized conv in NumPy. Put your own kernel in its place."""

from typing import Any

import numpy as np

import quantcheck as qc


def my_conv(case: qc.Case, tile: int = 8) -> Any:
    """Computes `tile` output channels at a time, for any layout, rank and number of groups."""
    assert case.weights is not None
    channel_axis = 1 if case.layout == "NCHW" else -1
    x = np.moveaxis(case.input.data, channel_axis, -1).astype(np.int16)
    w = np.moveaxis(case.weights.data, channel_axis, -1).astype(np.int64)
    batch, *pixels, _ = np.moveaxis(case.output.data, channel_axis, -1).shape
    channels, *window, depth = w.shape

    def for_each_channel(values: Any) -> Any:
        return np.repeat(values, channels // len(values))

    # A border of one pixel stands for all of the padding, which may be far larger than the image.
    border = [(0, 0), *[(1, 1)] * len(window), (0, 0)]
    x = np.pad(x, border, constant_values=case.input.zero_point[0]) - case.input.zero_point[0]
    w = w.reshape(channels, -1, depth) - for_each_channel(case.weights.zero_point)[:, None, None]

    # places[i][p, t] is the index in x, along spatial axis i, that tap t of output pixel p reads.
    places = []
    outputs, taps = (np.indices(shape).reshape(len(shape), -1) for shape in (pixels, window))
    for i, size in enumerate(x.shape[1:-1]):
        place = outputs[i][:, None] * case.strides[i] + taps[i] * case.dilations[i]
        places.append(np.clip(place - case.pads_begin[i] + 1, 0, size - 1))
    patches = x[(slice(None), *places)].reshape(-1, w.shape[1], case.groups, depth)
    w = w.reshape(case.groups, -1, *w.shape[1:])
    tiles = [
        np.einsum("ptgc,gotc->pgo", patches, w[:, first : first + tile])
        for first in range(0, w.shape[1], tile)
    ]
    sums = np.concatenate(tiles, axis=-1).reshape(batch, *pixels, channels)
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
