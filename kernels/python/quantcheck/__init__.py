"""What a kernel in Python sees: kernel.h, with NumPy arrays. See docs/python-kernels.md."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

__all__ = ["Kernel", "Problem", "Tensor", "Unsupported"]


class Unsupported(Exception):
    """From prepare or run: a refusal, and no fault. Any other exception is a finding."""


@dataclass(slots=True)
class Tensor:
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    scale: tuple[float, ...]  # No entry, one, or for weights one per group or output channel.
    zero_point: tuple[int, ...]
    data: Any  # A view of the worker's guarded buffer; None in select.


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
    # How a model writes it: the case file's `form`.
    model_operator: str = ""
    model_version: int = 0
    padding: str = "explicit"
    activation: str = "none"


@dataclass(kw_only=True)
class Kernel:
    name: str
    select: Callable[[Problem], str | None] | None = None  # Optional if there is a domain.
    domain: str = ""
    # Returns the result, or None after it has written output.data itself.
    run: Callable[[Problem, Any], Any]
    prepare: Callable[[Problem], Any] | None = None  # What it returns is run's second argument.
    rounding: str = "unspecified"
    saturation: str = "none"
    reuse_across_shapes: bool = False
    reuse_across_qparams: bool = False
    even_weights: bool = False
    narrow_weights: bool = False
    runs_models: str = "none"  # Or "tflite" or "onnx".
    row_strides: bool = False
    sets_float_modes: bool = False
    overread_bytes: int = 0
    # Bytes by the names of qc_slack, such as {"weights": 16}.
    overread: dict[str, int] = field(default_factory=dict)
    underread: dict[str, int] = field(default_factory=dict)
    alignment: int = 0
    version: str = ""
    isa: str = ""
    unavailable: str | None = None
