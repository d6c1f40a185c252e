"""Reads the qc_problem of kernel.h as a Problem, and writes a result to its output."""

import ctypes
import struct
from typing import Any

import numpy as np

from quantcheck._plugin import Problem, Tensor

TYPES = (
    *"u8 s8 s32 f32 s16 s64 f16 bf16 u4 s4 u2 s2 u3 s3 u5 s5 u6 s6 u7 s7".split(),
    *"nf4 iq4_nl e2m1 e4m3 e5m2 e8m0 ue4m3".split(),
)
# A buffer holds each of those types as this NumPy type.
DTYPES = tuple(map(np.dtype, ("u1 i1 i4 f4 i2 i8 f2 u2 " + "u1 i1 " * 6 + "u1 " * 7).split()))
FOUR_BIT_TABLES = ("nf4", "iq4_nl", "e2m1")
SUPERBLOCK = 256  # Every encoding with two levels has superblocks of this length.
SUMS = ("f32", "f16")
QUANTIZERS = (
    "none",
    "tensor-symmetric",
    "tensor-asymmetric",
    "tensor-7-bit",
    "row-symmetric",
    "row-asymmetric",
    "block-symmetric",
    "block-symmetric-f16",
    "tensor-clipped",
    "row-clipped",
    "block-clipped",
)
PADDINGS = ("explicit", "same_upper", "same_lower", "valid")
ACTIVATIONS = ("none", "relu", "relu_n1_to_1", "relu6")
WITH_WINDOWS = ("conv", "conv_transpose", "average_pool", "max_pool")

TENSOR = struct.Struct("ii5q5qPiPPPiiPPPP")
PROBLEM = struct.Struct("IiiiPPPPiii15iii32siiiiiPP")
ATTRIBUTE = struct.Struct("PPiPfP")


def read_array(code: str, address: int, count: int) -> tuple[Any, ...]:
    layout = f"{count}{code}"
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


def from_bf16(bits: Any) -> Any:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bf16(values: Any) -> Any:
    """Rounds to the nearest, with ties to even."""
    bits = values.view(np.uint32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(values), 0x7FFF, rounded).astype(np.uint16)


def read_tensor(address: int, with_data: bool, owner: object, writable: bool = False) -> Tensor:
    fields = TENSOR.unpack(ctypes.string_at(address, TENSOR.size))
    name, dtype, rank = TYPES[fields[0]], DTYPES[fields[0]], fields[1]
    shape, strides = fields[2 : 2 + rank], fields[7 : 7 + rank]
    start, count, scale, zero_point, offset, block, scale_type = fields[12:19]
    table, encoding, super_scale, super_offset = fields[19:]
    data = None
    if with_data and 0 in shape:
        data = np.empty(shape, dtype)
    elif with_data:
        extent = 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))
        memory = (ctypes.c_char * (extent * dtype.itemsize)).from_address(start)
        memory.owner = owner
        data = np.ndarray(shape, dtype, memory, 0, [step * dtype.itemsize for step in strides])
        data.flags.writeable = writable
    buffer = data
    if name == "bf16":
        dtype = np.dtype(np.float32)
        if buffer is not None:
            data = from_bf16(buffer)
            data.flags.writeable = writable
    scales, zero_points = read_array("f", scale, count), read_array("i", zero_point, count)

    def floats(address: int, length: int) -> tuple[float, ...]:
        return read_array("f", address, length) if address else ()

    return Tensor(
        dtype,
        shape,
        strides,
        scales,
        zero_points,
        data,
        name,
        buffer,
        floats(offset, count),
        block,
        TYPES[scale_type],
        floats(table, 16 if name in FOUR_BIT_TABLES else 256),
        ctypes.string_at(encoding).decode() if encoding else "",
        floats(super_scale, count * block // SUPERBLOCK),
        floats(super_offset, count * block // SUPERBLOCK),
    )


def read_attributes(address: int) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    while address:
        fields = ATTRIBUTE.unpack(ctypes.string_at(address, ATTRIBUTE.size))
        address, name, count, values, real, choice = fields
        value = read_array("i", values, count) if count else real
        attributes[ctypes.string_at(name).decode()] = (
            ctypes.string_at(choice).decode() if choice else value
        )
    return attributes


def read_problem(address: int, with_data: bool, owner: object = None) -> Problem:
    """The arrays keep `owner` alive."""
    fields = PROBLEM.unpack(ctypes.string_at(address, PROBLEM.size))
    _, _, layout, count, input_list, weights, bias, output, low, high, groups = fields[:11]
    inputs = [
        read_tensor(tensor, with_data, owner) for tensor in read_array("P", input_list, count)
    ]
    op = ctypes.string_at(fields[34]).decode()
    rank = len(inputs[0].shape) - 2 if op in WITH_WINDOWS else 0
    return Problem(
        op=op,
        layout=("NHWC", "NCHW")[layout],
        inputs=inputs,
        weights=read_tensor(weights, with_data, owner) if weights else None,
        bias=read_tensor(bias, with_data, owner) if bias else None,
        output=read_tensor(output, with_data, owner, writable=True),
        output_min=low,
        output_max=high,
        groups=groups,
        strides=fields[11 : 11 + rank],
        dilations=fields[14 : 14 + rank],
        pads_begin=fields[17 : 17 + rank],
        pads_end=fields[20 : 20 + rank],
        output_padding=fields[23 : 23 + rank],
        axis=fields[26],
        threads=fields[27],
        model_operator=fields[28].rstrip(b"\0").decode(),
        model_version=fields[29],
        padding=PADDINGS[fields[30]],
        activation=ACTIVATIONS[fields[31]],
        quantizer=QUANTIZERS[fields[32]],
        sums=SUMS[fields[33]],
        attributes=read_attributes(fields[35]),
        _address=address,
    )


def checked_result(result: Any, output: Tensor, name: str = "the result") -> Any:
    """Checks the result's shape and type, because NumPy would broadcast and wrap it."""
    result = np.asarray(result)
    if output.type == "bf16" and result.dtype.name == "bfloat16":
        result = result.astype(np.float32)
    # Failures are grouped by their words, so a wrong type must not be reported with each rank.
    if result.dtype != output.dtype:
        raise TypeError(f"{name} is {result.dtype}, and the output is {output.dtype}")
    if result.shape != output.shape:
        raise TypeError(f"{name} has the shape {result.shape}, and the output has {output.shape}")
    return result


def store(result: Any, output: Tensor) -> None:
    result = checked_result(result, output)
    output.buffer[...] = to_bf16(result) if output.type == "bf16" else result
