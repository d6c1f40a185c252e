"""Checks and converts users' arguments. Each error starts with the argument's name."""

import ctypes
import dataclasses
import math
import numbers
import operator
import os
from pathlib import Path
from typing import Any

import numpy as np

import quantcheck._native as native
from quantcheck._contract import fields_of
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
        is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        if is_foreign and (widened := native.read_bfloat16(value)) is not None:
            return widened.astype(np.float32), "bfloat16"
        # DLPack comes last, since it shows only the memory, and not a lazy operation on it.
        needs_dlpack = is_foreign and not hasattr(value, "__array__")
        array = np.from_dlpack(value) if needs_dlpack else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(f"{name}: cannot be read as an array: {error}") from None
    if array.size > native.most_elements:
        raise ValueError(f"{name}: has {array.size} values; the limit is {native.most_elements}")
    if array.dtype.kind in "iuf":
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        return array, ""
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32), "bfloat16"
    raise TypeError(f"{name}: is a {type(value).__name__} of {array.dtype}, not of numbers")


def as_doubles(array: Any) -> Any:
    return np.ascontiguousarray(array, np.float64)


@dataclasses.dataclass(frozen=True)
class CheckedContract:
    terms: dict[str, Any]  # These are the arguments of a Contract.
    fields: ctypes.Structure  # This is a qc_kernel without functions.
    native: native.Contract

    def __reduce__(self) -> tuple[Any, ...]:
        return as_contract, (Contract(**self.terms),)


def as_contract(contract: object) -> CheckedContract:
    if not isinstance(contract, Contract):
        raise wrong_type("contract", contract, "a quantcheck.Contract")
    if isinstance(contract, Kernel) and contract.select is not None:
        raise ValueError("contract: a kernel's select() cannot be used here; give it a domain")
    try:
        fields = fields_of(contract)
        terms = {term.name: getattr(contract, term.name) for term in dataclasses.fields(Contract)}
        return CheckedContract(terms, fields, native.Contract(ctypes.addressof(fields)))
    except (TypeError, ValueError) as error:
        raise type(error)(f"contract: {error}") from None
