"""Presents a Kernel to the worker as the qc_kernel of kernel.h, and reads each qc_problem."""

import ctypes
import itertools
import math
import os
import struct
import traceback
from collections.abc import Callable, Mapping
from ctypes import CFUNCTYPE, c_char_p, c_int32, c_uint32, c_void_p
from typing import Any

import numpy as np

from quantcheck._plugin import Contract, Formats, Kernel, Problem, Tensor, Unsupported

TYPES = (
    *"u8 s8 s32 f32 s16 s64 f16 bf16 u4 s4 u2 s2 u3 s3 u5 s5 u6 s6 u7 s7".split(),
    *"nf4 iq4_nl e2m1 e4m3 e5m2 e8m0 ue4m3".split(),
)
# A buffer holds each of those types as this NumPy type.
DTYPES = tuple(map(np.dtype, ("u1 i1 i4 f4 i2 i8 f2 u2 " + "u1 i1 " * 6 + "u1 " * 7).split()))
FOUR_BIT_TABLES = ("nf4", "iq4_nl", "e2m1")
SUPERBLOCK = 256  # Every encoding with two levels has superblocks of this length.
INPUT_SCALES = ("tensor", "row", "block")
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
ROUNDINGS = (
    "unspecified",
    "f32-half-even",
    "f32-half-away",
    "fixed-half-up",
    "fixed-double",
    "fixed-any",
)
SATURATIONS = ("none", "adjacent", "any")
PADDINGS = ("explicit", "same_upper", "same_lower", "valid")
ACTIVATIONS = ("none", "relu", "relu_n1_to_1", "relu6")
FORMATS = ("none", "tflite", "onnx")
BUFFERS = ("inputs", "weights", "bias", "scales", "zero_points", "output", "heap_blocks")
WITH_WINDOWS = ("conv", "conv_transpose", "average_pool", "max_pool")
OK, UNSUPPORTED, ERROR = range(3)
MOST_ALIGNMENT = 4096
MOST_SLACK = 2**20

TENSOR = struct.Struct("ii5q5qPiPPPiiPPPP")
PROBLEM = struct.Struct("IiiiPPPPiii15iii32siiiiiPP")
ATTRIBUTE = struct.Struct("PPiPfP")

Select = CFUNCTYPE(c_void_p, c_void_p, c_void_p)
Step = CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p)
Release = CFUNCTYPE(None, c_void_p, c_void_p)
LastError = CFUNCTYPE(c_void_p, c_void_p)
Slack = c_int32 * len(BUFFERS)
# These are the masks of qc_formats, with the names of their bits.
MASKS = {
    **dict.fromkeys(("inputs", "weights", "biases", "outputs", "scales"), TYPES),
    "quantizers": QUANTIZERS,
    "input_scales": INPUT_SCALES,
    "sums": SUMS,
}


class CFormats(ctypes.Structure):
    _fields_ = [
        *((name, c_uint32) for name in list(MASKS)[:6]),
        ("blocks", c_int32),
        ("offsets", c_int32),
        ("encodings", c_char_p),
        ("input_scales", c_uint32),
        ("input_blocks", c_int32),
        ("sums", c_uint32),
    ]


class CKernel(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_uint32),
        ("name", c_char_p),
        ("rounding", c_int32),
        ("saturation", c_int32),
        ("flags", c_uint32),
        ("overread_bytes", c_int32),
        ("alignment", c_int32),
        ("context", c_void_p),
        ("select", Select),
        ("prepare", Step),
        ("run", Step),
        ("release", Release),
        ("version", c_char_p),
        ("isa", c_char_p),
        ("unavailable", c_char_p),
        ("last_error", LastError),
        ("domain", c_char_p),
        ("overread", Slack),
        ("underread", Slack),
        ("formats", CFormats),
        ("accuracy", c_char_p),
    ]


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


def index_of(field: str, value: str, names: tuple[str, ...]) -> int:
    if value not in names:
        raise ValueError(f"{field} is {value!r}, which is not one of {', '.join(names)}")
    return names.index(value)


def byte_count(field: str, value: int, most: int = MOST_SLACK) -> int:
    """ctypes would silently wrap a number that is too large."""
    if not isinstance(value, int | np.integer) or not 0 <= value <= most:
        raise ValueError(f"{field} is {value!r}, which is not an integer from 0 to {most}")
    return int(value)


def slack_of(field: str, given: dict[str, int]) -> Any:
    if not isinstance(given, Mapping):
        raise TypeError(f"{field} is a {type(given).__name__}, not a dict")
    slack = Slack()
    for name, size in given.items():
        slack[index_of(f"a key of {field}", name, BUFFERS)] = byte_count(field, size)
    return slack


def formats_of(formats: Formats) -> CFormats:
    if not isinstance(formats, Formats):
        raise ValueError(f"formats is a {type(formats).__name__}, not a quantcheck.Formats")
    encodings = formats.encodings
    fields = CFormats(
        blocks=bool(formats.blocks),
        offsets=bool(formats.offsets),
        encodings=(encodings if isinstance(encodings, str) else " ".join(encodings)).encode(),
        input_blocks=bool(formats.input_blocks),
    )
    for field, names in MASKS.items():
        given = getattr(formats, field)
        # A field that is left out keeps its mask of 0, because encodings change the defaults.
        if given is getattr(Formats, field):
            continue
        bits = {
            1 << index_of(f"an entry of formats.{field}", name, names)
            for name in ([given] if isinstance(given, str) else given)
        }
        # In C an empty mask means the default, which nobody would expect of an empty list.
        if not bits:
            raise ValueError(f"formats.{field} is empty; leave it out for the default")
        setattr(fields, field, sum(bits))
    return fields


def encoded(field: str, text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{field} is a {type(text).__name__}, not a str")
    return text.encode()


def fields_of(contract: Contract) -> CKernel:
    """Returns a qc_kernel that has only the contract."""
    runs_models = FORMATS[index_of("runs_models", contract.runs_models, FORMATS)]
    flags = (
        contract.reuse_across_shapes,
        contract.reuse_across_qparams,
        contract.even_weights,
        contract.narrow_weights,
        runs_models == "tflite",
        runs_models == "onnx",
        contract.row_strides,
        contract.sets_float_modes,
        contract.one_operator_at_a_time,
    )
    alignment = byte_count("alignment", contract.alignment, MOST_ALIGNMENT)
    if alignment.bit_count() > 1:
        raise ValueError(f"alignment is {alignment}, which is not a power of two")
    return CKernel(
        struct_size=ctypes.sizeof(CKernel),
        rounding=index_of("rounding", contract.rounding, ROUNDINGS),
        saturation=index_of("saturation", contract.saturation, SATURATIONS),
        flags=sum(bool(flag) << bit for bit, flag in enumerate(flags)),
        overread_bytes=byte_count("overread_bytes", contract.overread_bytes),
        alignment=alignment,
        domain=encoded("domain", contract.domain),
        overread=slack_of("overread", contract.overread),
        underread=slack_of("underread", contract.underread),
        formats=formats_of(contract.formats),
        accuracy=encoded("accuracy", contract.accuracy),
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


def print_traceback() -> None:
    os.write(2, traceback.format_exc().encode(errors="replace"))


class Export:
    """Owns one qc_kernel. Each state stays in Python, and the worker gets a number for it."""

    def __init__(self, kernel: Kernel, worker: ctypes.CDLL) -> None:
        self.kernel = kernel
        self.worker = worker
        self.states: dict[int | None, Any] = {}
        self.numbers = itertools.count(1)
        self.text = ctypes.create_string_buffer(1024)
        fields = self.fields = fields_of(kernel)
        fields.name = kernel.name.encode()
        fields.select = Select(self.select) if kernel.select else Select()
        fields.prepare = self.step(self.prepare) if kernel.prepare else Step()
        fields.run = self.step(self.run)
        fields.release = Release(self.release)
        fields.version = kernel.version.encode()
        fields.isa = kernel.isa.encode()
        fields.unavailable = None if kernel.unavailable is None else kernel.unavailable.encode()
        fields.last_error = LastError(lambda _: ctypes.addressof(self.text))
        self.address = ctypes.addressof(self.fields)

    def say(self, text: str) -> int:
        self.text.value = text.encode(errors="replace")[: len(self.text) - 1]
        return ctypes.addressof(self.text)

    def select(self, _: int, problem: int) -> int | None:
        try:
            assert self.kernel.select is not None
            path = self.kernel.select(read_problem(problem, with_data=False))
            return self.say(str(path)) if path else None
        except BaseException:
            # ctypes would swallow the exception, and a broken select would seem to decline.
            print_traceback()
            os._exit(1)

    def prepare(self, problem: Problem, state_address: int) -> None:
        assert self.kernel.prepare is not None
        number = next(self.numbers)
        self.states[number] = self.kernel.prepare(problem)
        c_void_p.from_address(state_address).value = number

    def release(self, _: int, state: int | None) -> None:
        self.states.pop(state, None)

    def run(self, problem: Problem, state: int | None) -> None:
        output = problem.output
        copy = output.data if output.type == "bf16" else None
        fill = None if copy is None else copy.view(np.uint32).copy()
        result = self.kernel.run(problem, self.states.get(state))
        if result is not None:
            store(result, output)
        elif copy is not None:
            # Only changed elements are stored, because the kernel may have written the buffer
            # itself.
            np.copyto(output.buffer, to_bf16(copy), where=copy.view(np.uint32) != fill)

    def step(self, action: Callable[[Problem, Any], None]) -> Any:
        return Step(lambda _, problem, state: self.attempt(action, problem, state))

    def note_shortage(self, error: BaseException) -> None:
        """Tells the worker if the system denied memory or a thread, which is no bug of a kernel."""
        if isinstance(error, MemoryError) and hasattr(error, "shape") and hasattr(error, "dtype"):
            size = min(math.prod(error.shape) * error.dtype.itemsize, 2**62)
            self.worker.shortage_note_memory(ctypes.c_size_t(size))
        if isinstance(error, RuntimeError) and str(error) == "can't start new thread":
            self.worker.shortage_note_threads()

    def attempt(self, action: Callable[[Problem, Any], None], problem: int, state: Any) -> int:
        try:
            action(read_problem(problem, with_data=True), state)
            return OK
        except Unsupported as refusal:
            self.say(str(refusal))
            return UNSUPPORTED
        except BaseException as error:
            self.note_shortage(error)
            print_traceback()
            self.say(f"{type(error).__name__}: {error}")
            return ERROR
