"""Checks and converts users' arguments. Each error starts with the argument's name."""

import ctypes
import math
import numbers
import operator
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import quantcheck._native as native
from quantcheck._bridge import fields_of
from quantcheck._plugin import Contract, Kernel

PathLike = str | os.PathLike[str]


def wrong_type(name: str, value: object, wanted: str) -> TypeError:
    return TypeError(f"{name}: is a {type(value).__name__}, not {wanted}")


def as_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, value, "a str")
    if "\0" in value or value.encode(errors="replace").decode() != value:
        raise ValueError(f"{name}: {value!r} has a character that is not text")
    return value


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, value, "a path")
    return Path(value)


def as_integer(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    if not isinstance(value, numbers.Integral):
        raise wrong_type(name, value, "an int")
    if not least <= operator.index(value) <= most:
        raise ValueError(f"{name}: {value} is outside {least} to {most}")
    return operator.index(value)


def as_duration(name: str, seconds: object) -> str:
    if not isinstance(seconds, numbers.Real):
        raise wrong_type(name, seconds, "a number of seconds")
    if not 0 < float(seconds) < math.inf:
        raise ValueError(f"{name}: {seconds} is not a positive number of seconds")
    return f"{math.ceil(float(seconds) * 1000)}ms"


def as_array(name: str, value: Any) -> tuple[Any, str]:
    """Returns a NumPy array, and "bfloat16" if its float32 values came as that type."""
    try:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            array = np.asarray(value)
        elif (widened := native.read_bfloat16(value)) is not None:
            return widened.astype(np.float32), "bfloat16"
        else:
            array = np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(f"{name}: is no array in the CPU's memory: {error}") from None
    if array.dtype.kind in "iuf":
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        return array, ""
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32), "bfloat16"
    raise TypeError(f"{name}: is a {type(value).__name__} of {array.dtype}, not of numbers")


def as_doubles(array: Any) -> Any:
    return np.ascontiguousarray(array, np.float64)


class CheckedContract(NamedTuple):
    fields: ctypes.Structure  # This is a qc_kernel without functions.
    native: native.Contract


def as_contract(contract: object) -> CheckedContract:
    if not isinstance(contract, Contract):
        raise wrong_type("contract", contract, "a quantcheck.Contract")
    if isinstance(contract, Kernel) and contract.select is not None:
        raise ValueError("contract: a kernel's select() cannot be used here; give it a domain")
    try:
        fields = fields_of(contract)
        return CheckedContract(fields, native.Contract(ctypes.addressof(fields)))
    except (TypeError, ValueError) as error:
        raise type(error)(f"contract: {error}") from None
