"""Checks a Contract, and writes it as the qc_kernel of kernel.h."""

import ctypes
from collections.abc import Mapping
from ctypes import CFUNCTYPE, c_char_p, c_int32, c_uint32, c_void_p
from typing import Any

import numpy as np

from quantcheck._plugin import Contract, Formats
from quantcheck._problem import QUANTIZERS, SUMS, TYPES

INPUT_SCALES = ("tensor", "row", "block")
ROUNDINGS = (
    "unspecified",
    "f32-half-even",
    "f32-half-away",
    "fixed-half-up",
    "fixed-double",
    "fixed-any",
)
SATURATIONS = ("none", "adjacent", "any")
FORMATS = ("none", "tflite", "onnx")
BUFFERS = ("inputs", "weights", "bias", "scales", "zero_points", "output", "heap_blocks")
MOST_ALIGNMENT = 4096
MOST_SLACK = 2**20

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
        contract.slow_calls,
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
