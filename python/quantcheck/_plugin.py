"""This is kernel.h for a kernel in Python, with NumPy arrays. See docs/python-kernels.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Unsupported(Exception):
    """Raise this from prepare or run to refuse a case. Any other exception is a finding."""


@dataclass(slots=True)
class Tensor:
    # This is the type of `data`: a byte for a code of up to 8 bits, and float32 for bf16.
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # Strides count elements.
    # A tensor has no scale or one. It may have one for each block, and weights for each group or
    # channel.
    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    # This is a view of the worker's guarded buffer, or for bf16 a copy. It is None in select.
    data: Any
    type: str = ""  # This is the case file's name, such as "s4" or "bf16".
    buffer: Any = None  # This is always the view: `data` itself, or bf16's bits as uint16.
    # A weight's real value is scale * (code - zero_point) + offset.
    offset: tuple[float, ...] = ()
    # 0 means no blocks. Parameters go by channel, then by block. The last block may be short.
    block: int = 0
    scale_type: str = "f32"  # This type holds each scale and offset exactly.
    table: tuple[float, ...] = ()  # If there is one, table[code] takes the place of the code.
    encoding: str = ""  # This is a name such as "q4_K".
    # An encoding with two levels has an entry in these for each superblock.
    super_scale: tuple[float, ...] = ()
    super_offset: tuple[float, ...] = ()


@dataclass(slots=True)
class Problem:
    op: str
    layout: str
    inputs: list[Tensor]
    weights: Tensor | None
    bias: Tensor | None
    output: Tensor
    output_min: int
    output_max: int
    groups: int
    strides: tuple[int, ...]  # This and the next four have one entry per spatial axis.
    dilations: tuple[int, ...]
    pads_begin: tuple[int, ...]
    pads_end: tuple[int, ...]
    output_padding: tuple[int, ...]
    axis: int
    threads: int
    # These say how a model spelled the operator, as the case file's `form` does.
    model_operator: str = ""
    model_version: int = 0
    padding: str = "explicit"
    activation: str = "none"
    quantizer: str = "none"
    sums: str = "f32"
    # These are the attributes that have no field above, under their keys in the case file. Each is
    # a float, a word, or a tuple of integers, even if there is only one.
    attributes: dict[str, Any] = field(default_factory=dict)
    # This is where the qc_problem lies during the call, for quantcheck's own C++ code.
    _address: int = field(default=0, repr=False, compare=False)

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def clamp(self) -> tuple[float, float]:
        """Returns output_min and output_max, but infinite where a float output has no bound."""
        is_float = self.output.dtype.kind == "f"
        return (
            -np.inf if is_float and self.output_min == -(2**31) else self.output_min,
            np.inf if is_float and self.output_max == 2**31 - 1 else self.output_max,
        )


@dataclass(kw_only=True, frozen=True)
class Formats:
    """Mirrors qc_formats. Each field takes one of the case file's names, or a list of them."""

    inputs: Sequence[str] = ("u8", "s8")
    weights: Sequence[str] = ("u8", "s8")
    biases: Sequence[str] = ("s32", "f32")
    outputs: Sequence[str] = ("u8", "s8", "s32", "f32")
    scales: Sequence[str] = ("f32",)
    quantizers: Sequence[str] = ("none",)
    blocks: bool = False
    offsets: bool = False
    encodings: Sequence[str] = ()
    input_scales: Sequence[str] = ("tensor",)
    input_blocks: bool = False
    sums: Sequence[str] = ("f32",)


@dataclass(kw_only=True)
class Contract:
    """This is what a kernel declares. It decides which cases it gets, and which outputs pass."""

    domain: str = ""
    rounding: str = "unspecified"
    saturation: str = "none"
    reuse_across_shapes: bool = False
    reuse_across_qparams: bool = False
    even_weights: bool = False
    narrow_weights: bool = False
    runs_models: str = "none"  # A model's runtime says "tflite" or "onnx".
    row_strides: bool = False
    sets_float_modes: bool = False
    one_operator_at_a_time: bool = False
    slow_calls: bool = False
    overread_bytes: int = 0
    # These give bytes by the names of qc_slack, such as {"weights": 16}.
    overread: dict[str, int] = field(default_factory=dict)
    underread: dict[str, int] = field(default_factory=dict)
    alignment: int = 0
    formats: Formats = Formats()
    accuracy: str = ""


@dataclass(kw_only=True)
class Kernel(Contract):
    name: str
    select: Callable[[Problem], str | None] | None = None  # It is optional if there is a domain.
    # run returns the result, or None after it has written output.data itself.
    run: Callable[[Problem, Any], Any]
    prepare: Callable[[Problem], Any] | None = None  # Its result is run's second argument.
    version: str = ""
    isa: str = ""
    unavailable: str | None = None


def pack(codes: Any, bits: int) -> Any:
    """Packs the last axis into bytes, with the first code in the lowest bits and zeros last."""
    if bits not in (2, 4, 8):
        raise ValueError(f"bits is {bits}, which is not one of 2, 4, 8")
    codes = np.asarray(codes).astype(np.uint8) & (2**bits - 1)
    per_byte = 8 // bits
    packed = codes[..., ::per_byte].copy()
    for place in range(1, per_byte):
        part = codes[..., place::per_byte]
        packed[..., : part.shape[-1]] |= part << (place * bits)
    return packed
